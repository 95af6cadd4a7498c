#include <cmath>

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/transpose.h"

namespace headrace::cpu {
namespace {

/// By channel, the sums of dy and then those of dy * (x - mean), each in one fixed order.
std::vector<double> gradient_sums(const KernelContext& context, const float* dy, const float* x,
                                  const float* mean, std::int64_t pixels, std::int64_t channels) {
  const std::int64_t run = std::max<std::int64_t>(256, ceil_div(pixels, 64));
  const std::int64_t runs = ceil_div(pixels, run);
  std::vector<double> sums((runs + 1) * 2 * channels);
  const auto sum_runs = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t pixel = begin * run; pixel < std::min(pixels, end * run); ++pixel) {
      double* __restrict to = sums.data() + (pixel / run + 1) * 2 * channels;
      for (std::int64_t c = 0, at = pixel * channels; c < channels; ++c, ++at) {
        to[c] += dy[at];
        to[channels + c] += double{dy[at]} * (double{x[at]} - mean[c]);
      }
    }
  };
  context.parallel_for(runs, 0.5 * static_cast<double>(run * channels), sum_runs);
  for (std::int64_t index = 1; index <= runs; ++index) {
    for (std::int64_t i = 0; i < 2 * channels; ++i) sums[i] += sums[index * 2 * channels + i];
  }
  sums.resize(2 * channels);
  return sums;
}

class BatchNormGradient {
 public:
  explicit BatchNormGradient(const Node& node)
      : is_training_(node.attr<bool>("is_training")), epsilon_(node.attr<float>("epsilon")) {
    if (widened(node.outputs[0].dtype) != DType::kFloat32) fail_unsupported(node.outputs[0].dtype);
    if (node.outputs[1].dtype != DType::kFloat32) fail_unsupported(node.outputs[1].dtype);
    const auto& format = node.attr<std::string>("data_format");
    const bool is_volume = node.op.ends_with("V3") && (format == "NDHWC" || format == "NCDHW");
    if (!is_volume && format != "NHWC" && format != "NCHW")
      reject("data_format '{}' is not NHWC or NCHW, nor NDHWC or NCDHW in V3", format);
    rank_ = static_cast<int>(format.size());
    channels_first_ = format[1] == 'C';
  }

  void operator()(KernelContext& context) const {
    const Shape& shape = context.input(kX).shape();
    const std::int64_t channels = checked_channels(context);
    const Tensor dy_tensor = channels_last(context, kDy);
    const Tensor x_tensor = channels_last(context, kX);
    const float* dy = dy_tensor.values<float>().data();
    const float* x = x_tensor.values<float>().data();
    const float* mean = context.input(kMean).values<float>().data();
    const std::int64_t pixels = channels == 0 ? 0 : x_tensor.size() / channels;
    const std::vector<double> sums = gradient_sums(context, dy, x, mean, pixels, channels);

    // dx = factor * (dy - shift - slope * (x - mean)). Only in training do the statistics move.
    std::vector<float> factor(channels), shift(channels), slope(channels);
    std::vector<float> scale_gradient(channels), offset_gradient(channels);
    for (std::int64_t c = 0; c < channels && pixels > 0; ++c) {
      const double precision = 1 / (context.input(kVariance).values<float>()[c] + epsilon_);
      factor[c] =
          static_cast<float>(context.input(kScale).values<float>()[c] * std::sqrt(precision));
      offset_gradient[c] = static_cast<float>(sums[c]);
      scale_gradient[c] = static_cast<float>(sums[channels + c] * std::sqrt(precision));
      shift[c] = static_cast<float>(sums[c] / static_cast<double>(pixels));
      slope[c] = static_cast<float>(sums[channels + c] * precision / static_cast<double>(pixels));
    }
    Tensor dx(DType::kFloat32, x_tensor.shape());
    float* out = dx.mutable_values<float>().data();
    context.parallel_for(
        pixels, 0.3 * static_cast<double>(channels), [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t at = begin * channels; at < end * channels; at += channels) {
            float* __restrict to = out + at;
            for (std::int64_t c = 0; c < channels; ++c) {
              to[c] = factor[c] * (is_training_
                                       ? dy[at + c] - shift[c] - slope[c] * (x[at + c] - mean[c])
                                       : dy[at + c]);
            }
          }
        });
    if (channels_first_) dx = transposed(context, dx, {0, 2, 1});
    context.set_output(0, cast(dx.reshaped(shape), context.input(kX).dtype()));
    context.set_output(1, Tensor::of(scale_gradient));
    context.set_output(2, Tensor::of(offset_gradient));
    for (const int unused : {3, 4}) context.allocate_output(unused, DType::kFloat32, {0});
  }

 private:
  enum Input : std::uint8_t { kDy, kX, kScale, kMean, kVariance };

  std::int64_t checked_channels(const KernelContext& context) const {
    const Shape& shape = context.input(kX).shape();
    if (shape.rank() != rank_ || shape != context.input(kDy).shape()) {
      reject("x and its gradient must have one shape of rank {}, but are {} and {}", rank_,
             to_string(shape), to_string(context.input(kDy).shape()));
    }
    const std::int64_t channels = shape[channels_first_ ? 1 : rank_ - 1];
    for (const Input input : {kScale, kMean, kVariance}) {
      if (context.input(input).shape() != Shape{channels}) {
        reject("input {} has shape {}, but there are {} channels", int{input},
               to_string(context.input(input).shape()), channels);
      }
    }
    return channels;
  }

  Tensor channels_last(const KernelContext& context, Input input) const {
    Tensor tensor = cast(context.input(input), DType::kFloat32);
    if (!channels_first_) return tensor;
    const Shape& shape = tensor.shape();
    return transposed(context, tensor.reshaped({shape[0], shape[1], extent(shape, 2, rank_)}),
                      {0, 2, 1});
  }

  bool is_training_;
  double epsilon_;
  int rank_ = 0;
  bool channels_first_ = false;
};

}  // namespace

void add_batch_norm_gradient_kernel(Device& device) {
  for (const char* op : {"FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3"})
    device.add(op,
               [](const KernelSetup& setup) -> Kernel { return BatchNormGradient(setup.node); });
}

}  // namespace headrace::cpu

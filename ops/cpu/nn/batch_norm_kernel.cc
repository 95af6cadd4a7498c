#include <cmath>

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/nn/batch_norm.h"

namespace headrace::cpu {
namespace {

/// An image as [outer, channels, inner], where `inner` is 1 if the channels come last.
struct ChannelLayout {
  std::int64_t outer;
  std::int64_t channels;
  std::int64_t inner;
};

/// By channel, the mean of `term(element, channel)`. Each sum is in double and in one fixed order.
template <class Term>
Tensor channel_means(const KernelContext& context, const float* x, ChannelLayout layout,
                     const Term& term) {
  constexpr std::int64_t kCacheLineFloats = 16;
  const std::int64_t width = layout.inner == 1 ? kCacheLineFloats : 1;
  const auto count = static_cast<double>(layout.outer * layout.inner);
  Tensor means(DType::kFloat32, {layout.channels});
  float* out = means.mutable_values<float>().data();
  const auto sum_groups = [&](std::int64_t begin, std::int64_t end) {
    const std::int64_t first = begin * width;
    std::vector<double> sums(std::min(end * width, layout.channels) - first);
    for (std::int64_t row = 0; row < layout.outer; ++row) {
      const float* from = x + (row * layout.channels + first) * layout.inner;
      for (std::int64_t c = 0; c < std::ssize(sums); ++c) {
        for (std::int64_t i = 0; i < layout.inner; ++i) sums[c] += term(*from++, first + c);
      }
    }
    for (std::int64_t c = 0; c < std::ssize(sums); ++c)
      out[first + c] = static_cast<float>(sums[c] / count);
  };
  context.parallel_for(ceil_div(layout.channels, width), count * static_cast<double>(width),
                       sum_groups);
  return means;
}

struct Moments {
  Tensor mean;
  Tensor variance;
};

Moments moments_of(const KernelContext& context, const float* x, ChannelLayout layout) {
  const Tensor mean =
      channel_means(context, x, layout, [](double value, std::int64_t /*c*/) { return value; });
  const float* centers = mean.values<float>().data();
  return {mean, channel_means(context, x, layout, [&](double value, std::int64_t c) {
            return (value - centers[c]) * (value - centers[c]);
          })};
}

// These take everything by value: what a lambda refers to might be changed by each store, which
// keeps a loop from being vectorized.
void normalize_pixel(const float* in, float* __restrict out, std::int64_t channels,
                     const float* mean, const float* factor, const float* offset) {
  for (std::int64_t c = 0; c < channels; ++c) out[c] = (in[c] - mean[c]) * factor[c] + offset[c];
}

void normalize_plane(const float* in, float* __restrict out, std::int64_t size, float mean,
                     float factor, float offset) {
  for (std::int64_t i = 0; i < size; ++i) out[i] = (in[i] - mean) * factor + offset;
}

Tensor normalized(const KernelContext& context, const Tensor& x, ChannelLayout layout,
                  const Moments& moments, float epsilon) {
  Tensor factors = context.input(BatchNorm::kScale);
  float* factor = factors.mutable_values<float>().data();
  for (std::int64_t c = 0; c < layout.channels; ++c)
    factor[c] *= 1 / std::sqrt(moments.variance.values<float>()[c] + epsilon);
  const float* mean = moments.mean.values<float>().data();
  const float* offset = context.input(BatchNorm::kOffset).values<float>().data();
  const float* in = x.values<float>().data();
  Tensor y(DType::kFloat32, x.shape());
  float* out = y.mutable_values<float>().data();
  const auto normalize_run = [&](std::int64_t run) {
    if (layout.inner == 1) {
      const std::int64_t at = run * layout.channels;
      normalize_pixel(in + at, out + at, layout.channels, mean, factor, offset);
    } else {
      const std::int64_t c = run % layout.channels;
      const std::int64_t at = run * layout.inner;
      normalize_plane(in + at, out + at, layout.inner, mean[c], factor[c], offset[c]);
    }
  };
  const std::int64_t run_length = layout.inner == 1 ? layout.channels : layout.inner;
  context.parallel_for(x.size() / run_length, 2 * kNsPerByte * sizeof(float) * run_length,
                       [&](std::int64_t begin, std::int64_t end) {
                         for (std::int64_t run = begin; run < end; ++run) normalize_run(run);
                       });
  return y;
}

/// This batch's statistic times `correction`, averaged into the running one.
Tensor running_average(const BatchNorm& norm, const Tensor& running, Tensor batch,
                       float correction) {
  const std::span values = batch.mutable_values<float>();
  for (std::size_t c = 0; c < values.size(); ++c) {
    values[c] *= norm.average_factor * correction;
    if (norm.reads_statistics())
      values[c] += (1 - norm.average_factor) * running.values<float>()[c];
  }
  return batch;
}

void run_batch_norm(KernelContext& context, const BatchNorm& norm) {
  std::array<Shape, 5> shapes;
  for (int i = 0; i < std::ssize(shapes); ++i) shapes[i] = context.input(i).shape();
  const Shape& shape = shapes[BatchNorm::kX];
  const std::int64_t channels = norm.channels(shapes);
  const ChannelLayout layout{extent(shape, 0, norm.channel_axis()), channels,
                             extent(shape, norm.channel_axis() + 1, norm.rank)};
  const Tensor x = cast(context.input(BatchNorm::kX), DType::kFloat32);
  Moments running{context.input(BatchNorm::kMean), context.input(BatchNorm::kVariance)};
  Moments used = running;
  if (x.size() == 0) {
    const Tensor undefined = Tensor::of(std::vector<float>(channels, NAN));
    const Tensor zeros = Tensor::zeros(DType::kFloat32, {channels});
    running = {undefined, undefined};
    used = {zeros, zeros};
  } else if (norm.is_training) {
    used = moments_of(context, x.values<float>().data(), layout);
    const auto count = static_cast<float>(layout.outer * layout.inner);
    running = {
        running_average(norm, running.mean, used.mean, 1),
        running_average(norm, running.variance, used.variance, count / std::max(count - 1, 1.0F))};
  }
  const Tensor y = x.size() == 0 ? x : normalized(context, x, layout, used, norm.epsilon);
  context.set_output(0, cast(y, context.input(BatchNorm::kX).dtype()));
  context.set_output(1, running.mean);
  context.set_output(2, running.variance);
  context.set_output(3, used.mean);
  context.set_output(4, used.variance);
}

Kernel make_batch_norm(const KernelSetup& setup) {
  const Node& node = setup.node;
  if (widened(node.outputs[0].dtype) != DType::kFloat32) fail_unsupported(node.outputs[0].dtype);
  if (node.outputs[1].dtype != DType::kFloat32) fail_unsupported(node.outputs[1].dtype);
  return
      [norm = BatchNorm(node), has_third_space = node.outputs.size() > 5](KernelContext& context) {
        run_batch_norm(context, norm);
        if (has_third_space) context.set_output(5, Tensor::scalar(0.0F));
      };
}

}  // namespace

void add_batch_norm_kernel(Device& device) {
  for (const char* op : kBatchNormOps) device.add(op, make_batch_norm);
}

}  // namespace headrace::cpu

#include <cmath>

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/nn/resampling.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

// `_RoiAlign` pools bilinear samples from the bins of boxes in NHWC images.
namespace headrace::cpu {
namespace {

/// How a box is divided along one axis.
template <class T>
struct BoxAxis {
  /// The two pixels around a sample, with their weights. Both are 0 well outside the image.
  std::array<std::pair<std::int64_t, T>, 2> neighbours(std::int64_t bin,
                                                       std::int64_t sample) const {
    T at = start + static_cast<T>(bin) * bin_size +
           (static_cast<T>(sample) + T(0.5)) * bin_size / static_cast<T>(samples);
    if (!(at >= -1 && at <= static_cast<T>(pixels))) return {};
    at = std::clamp(at, T(0), static_cast<T>(pixels - 1));
    const std::int64_t low = std::min(static_cast<std::int64_t>(at), pixels - 1);
    const T rest = at - static_cast<T>(low);
    return {{{low, 1 - rest}, {std::min(low + 1, pixels - 1), rest}}};
  }

  T start;
  T bin_size;
  std::int64_t samples;  // in a bin
  std::int64_t pixels;
};

class RegionAligner {
 public:
  explicit RegionAligner(const Node& node)
      : node_{.attrs = node.attrs},
        takes_maximum_(position_of_choice(node, "mode", {"avg", "max"}) == 1),
        is_centred_(position_of_choice(node, "coordinate_transformation_mode",
                                       {"half_pixel", "output_half_pixel"}) == 0),
        scale_(node.attr<float>("spatial_scale")),
        samples_(node.attr<std::int64_t>("sampling_ratio")) {}

  void operator()(KernelContext& context) const {
    const DType dtype = context.input(0).dtype();
    const Tensor images = cast(context.input(0), widened(dtype));
    const Tensor boxes = cast(context.input(1), images.dtype());
    const Shape shape = aligned_regions_shape(node_, images.shape(), boxes.shape());
    const Tensor items = checked_indices(context.input(2), images.shape()[0]);
    if (items.shape() != Shape{shape[0]}) reject("there must be one batch index for each box");
    Tensor output = Tensor::zeros(images.dtype(), shape);
    dispatch(kFloats, images.dtype(), [&]<class T>() {
      if (images.size() == 0 || output.size() == 0) return;
      const std::int64_t channels = shape[3];
      T* const to = output.mutable_values<T>().data();
      for (std::int64_t box = 0; box < shape[0]; ++box) {
        const T* const corners = boxes.values<T>().data() + 4 * box;
        const BoxAxis<T> rows = divided(corners[1], corners[3], shape[1], images.shape()[1]);
        const BoxAxis<T> cols = divided(corners[0], corners[2], shape[2], images.shape()[2]);
        const T* const image = images.values<T>().data() +
                               items.values<std::int64_t>()[box] * extent(images.shape(), 1, 4);
        const std::int64_t bins = shape[1] * shape[2];
        const std::int64_t ns_per_bin = rows.samples * cols.samples * (20 + channels / 4);
        context.parallel_for(bins, ns_per_bin, [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t bin = begin; bin < end; ++bin) {
            pool_bin(image, rows, cols, {bin / shape[2], bin % shape[2]},
                     std::span(to + (box * bins + bin) * channels, channels));
          }
        });
        context.cancellation().check(ns_per_bin);
      }
    });
    context.set_output(0, cast(output, dtype));
  }

 private:
  template <class T>
  BoxAxis<T> divided(T low, T high, std::int64_t bins, std::int64_t pixels) const {
    constexpr T kMostSamples = 1 << 12;
    const T shift = is_centred_ ? 0.5 : 0;
    const T start = low * scale_ - shift;
    const T length = high * scale_ - shift - start;
    const T bin_size = (is_centred_ ? length : std::max(length, T(1))) / static_cast<T>(bins);
    const T samples = samples_ > 0 ? static_cast<T>(samples_) : std::ceil(bin_size);
    if (samples > kMostSamples) {
      fail(ErrorCode::kResourceExhausted, "a bin would take more than {} samples along an axis",
           kMostSamples);
    }
    return {start, bin_size, samples > 0 ? static_cast<std::int64_t>(samples) : 0, pixels};
  }

  /// As ONNX defines it, the maximum is that of the weighted pixels and not of their sums.
  template <class T>
  void pool_bin(const T* image, const BoxAxis<T>& rows, const BoxAxis<T>& cols,
                std::array<std::int64_t, 2> bin, std::span<T> to) const {
    const std::int64_t samples = rows.samples * cols.samples;
    if (samples == 0) return;
    if (takes_maximum_) std::ranges::fill(to, -INFINITY);
    for (std::int64_t sample = 0; sample < samples; ++sample) {
      for (const auto& [row, row_weight] : rows.neighbours(bin[0], sample / cols.samples)) {
        for (const auto& [col, col_weight] : cols.neighbours(bin[1], sample % cols.samples)) {
          const T weight = row_weight * col_weight;
          const T* const pixel = image + (row * cols.pixels + col) * std::ssize(to);
          for (std::size_t c = 0; c < to.size(); ++c)
            to[c] = takes_maximum_ ? std::max(to[c], weight * pixel[c]) : to[c] + weight * pixel[c];
        }
      }
    }
    for (T& value : to) value /= takes_maximum_ ? T(1) : static_cast<T>(samples);
  }

  Node node_;  // only its attributes
  bool takes_maximum_;
  bool is_centred_;
  float scale_;
  std::int64_t samples_;
};

}  // namespace

void add_roi_align_kernel(Device& device) {
  device.add("_RoiAlign", [](const KernelSetup& setup) { return RegionAligner(setup.node); });
}

}  // namespace headrace::cpu

#include "ops/cpu/base/kernels.h"
#include "ops/cpu/nn/interpolation.h"
#include "ops/nn/resampling.h"
#include "ops/shapes/schemas.h"

// `_GridSample` reads an input whose channels come last at the points of a grid.
namespace headrace::cpu {
namespace {

/// The inputs along one axis that a point is made from. Those in zero padding are left out.
struct GridTaps {
  std::array<std::int64_t, 4> places;
  std::array<double, 4> weights;
  int count = 0;
};

class GridSampler {
 public:
  explicit GridSampler(const Node& node)
      : interpolation_(interpolation_of(node)),
        padding_(choice_attr<Padding>(node, "padding_mode", {"zeros", "border", "reflection"})),
        aligns_corners_(node.attr<bool>("align_corners")) {}

  void operator()(KernelContext& context) const {
    constexpr int kMostAxes = 3;
    const Shape& shape = context.input(0).shape();
    const Shape sampled = grid_sampled_shape(shape, context.input(1).shape());
    const int axes = shape.rank() - 2;
    if (axes > kMostAxes) fail(ErrorCode::kUnimplemented, "it samples over {} axes", kMostAxes);
    const DType dtype = context.input(0).dtype();
    const Tensor input = cast(context.input(0), blending_dtype(dtype));
    const Tensor grid = cast(context.input(1), input.dtype());
    Tensor output = Tensor::zeros(input.dtype(), sampled);
    dispatch(kFloats, input.dtype(), [&]<class T>() {
      if (input.size() == 0 || output.size() == 0) return;
      const std::int64_t channels = shape.back();
      const std::int64_t per_item = extent(sampled, 1, axes + 1);
      const T* const from = input.values<T>().data();
      const T* const points = grid.values<T>().data();
      T* const to = output.mutable_values<T>().data();
      const auto sample = [&](std::int64_t begin, std::int64_t end) {
        std::array<GridTaps, kMostAxes> taps;
        for (std::int64_t point = begin; point < end; ++point) {
          // A point's coordinates are in the opposite order to the axes.
          for (int axis = 0; axis < axes; ++axis)
            taps[axis] = taps_at(points[(point + 1) * axes - 1 - axis], shape[axis + 1]);
          accumulate(std::span(taps).first(axes), shape.begin() + 1, from, point / per_item, 1,
                     to + point * channels);
        }
      };
      context.parallel_for(output.size() / channels, 50 + channels, sample);
    });
    context.set_output(0, blended_as(std::move(output), dtype));
  }

 private:
  enum class Padding : std::uint8_t { kZeros, kBorder, kReflection };

  /// `sizes` has one entry for each of `taps`, and then the number of channels.
  template <class T>
  static void accumulate(std::span<const GridTaps> taps, const std::int64_t* sizes, const T* from,
                         std::int64_t place, double weight, T* __restrict to) {
    if (taps.empty()) {
      for (std::int64_t c = 0; c < *sizes; ++c)
        to[c] += static_cast<T>(weight) * from[place * *sizes + c];
      return;
    }
    for (int tap = 0; tap < taps[0].count; ++tap) {
      accumulate(taps.subspan(1), sizes + 1, from, place * *sizes + taps[0].places[tap],
                 weight * taps[0].weights[tap], to);
    }
  }

  template <class T>
  GridTaps taps_at(T unit, std::int64_t length) const {
    const auto size = static_cast<T>(length);
    const T exact = aligns_corners_ ? (unit + 1) / 2 * (size - 1) : ((unit + 1) * size - 1) / 2;
    constexpr double kFar = 0x1p50;  // where NaN goes too
    double at = std::fmin(std::fmax(exact, -kFar), kFar);
    if (interpolation_ == Interpolation::kNearest) at = std::rint(at);
    const bool is_cubic = interpolation_ == Interpolation::kCubic;
    const int width = interpolation_ == Interpolation::kNearest ? 1 : (is_cubic ? 4 : 2);
    const std::int64_t first = static_cast<std::int64_t>(std::floor(at)) - int{is_cubic};
    GridTaps taps;
    for (std::int64_t place = first; place < first + width; ++place) {
      if (padding_ == Padding::kZeros && (place < 0 || place >= length)) continue;
      const double distance = static_cast<double>(place) - at;
      taps.places[taps.count] = inside(place, length);
      taps.weights[taps.count++] =
          is_cubic ? cubic_weight(distance, -0.75) : linear_weight(distance);
    }
    return taps;
  }

  std::int64_t inside(std::int64_t place, std::int64_t length) const {
    if (padding_ != Padding::kReflection || length == 1)
      return std::clamp<std::int64_t>(place, 0, length - 1);
    // The mirror stands on the outer pixel with aligned corners, and otherwise beyond it.
    const std::int64_t period = 2 * (length - int{aligns_corners_});
    const std::int64_t phase = (place % period + period) % period;
    return phase < length ? phase : period - phase - int{!aligns_corners_};
  }

  Interpolation interpolation_;
  Padding padding_;
  bool aligns_corners_;
};

}  // namespace

void add_grid_sample_kernel(Device& device) {
  device.add("_GridSample", [](const KernelSetup& setup) { return GridSampler(setup.node); });
}

}  // namespace headrace::cpu

#include "ops/nn/resampling_taps.h"

#include "core/elements.h"
#include "core/fail.h"
#include "ops/shapes/array_shapes.h"

namespace headrace {
namespace {

/// Where in the input an output lies.
template <class Real>
Real source_coordinate(const Resampling& how, const ResampledAxis& axis, std::int64_t position) {
  using enum Resampling::Coordinates;
  const auto at = static_cast<Real>(position);
  const auto scale = static_cast<Real>(axis.scale);
  const auto input = static_cast<Real>(axis.input);
  const auto output = static_cast<Real>(axis.output);
  const Real half = 0.5;
  switch (how.coordinates) {
    case kHalfPixel:
      return (at + half) / scale - half;
    case kSymmetric:
      return input / 2 * (1 - output / (scale * input)) + (at + half) / scale - half;
    case kPyTorch:
      return axis.output > 1 ? (at + half) / scale - half : 0;
    case kAlignCorners:
      return axis.output > 1 ? at * (input - 1) / (output - 1) : 0;
    case kAsymmetric:
      return at / scale;
    case kShifted:
      return (at + half) / scale;
    case kCrop:
      break;
  }
  const auto start = static_cast<Real>(axis.start);
  const auto end = static_cast<Real>(axis.end);
  if (axis.output == 1) return half * (start + end) * (input - 1);
  return start * (input - 1) + at * (end - start) * (input - 1) / (output - 1);
}

}  // namespace

std::vector<ResampledAxis> resampled_axes(const Resampling& how, const Shape& input,
                                          const Tensor& roi, const Tensor& scales,
                                          const Tensor& sizes) {
  const auto steps = how.plan(input, listed_numbers(scales), filled_shape(to_dims(sizes)));
  const bool crops = how.coordinates == Resampling::Coordinates::kCrop;
  const std::vector<double> region = crops ? listed_numbers(roi) : std::vector<double>();
  if (crops && region.size() != 2 * steps.size())
    reject("the region must have {} numbers, but has {}", 2 * steps.size(), region.size());
  std::vector<ResampledAxis> axes;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const ResampledAxis axis{steps[i], crops ? region[i] : 0, crops ? region[steps.size() + i] : 1};
    if (axis.input == 0 && axis.output > 0)
      reject("an empty axis cannot be resized to {}", axis.output);
    if (axis.input != axis.output || axis.scale != 1 || axis.start != 0 || axis.end != 1)
      axes.push_back(axis);
  }
  // The last axis is the slowest to resample, so it goes where there are the fewest elements.
  if (!axes.empty() && axes[0].output > axes[0].input) std::ranges::reverse(axes);
  return axes;
}

bool lies_in_input(const Resampling& how, const ResampledAxis& axis, std::int64_t position) {
  const auto at = source_coordinate<float>(how, axis, position);
  return at >= 0 && at <= static_cast<float>(axis.input - 1);
}

// In float, since that decides the ties as ONNX Runtime does.
std::int64_t nearest_source(const Resampling& how, const ResampledAxis& axis,
                            std::int64_t position) {
  using enum Resampling::Rounding;
  const auto at = source_coordinate<float>(how, axis, position);
  float whole = std::floor(at);
  const float rest = at - whole;
  if (how.rounding == kHalfDown
          ? rest > 0.5F
          : (how.rounding == kHalfUp ? rest >= 0.5F : how.rounding == kCeil && rest > 0))
    ++whole;
  return whole > 0 ? std::min(static_cast<std::int64_t>(std::min(whole, 0x1p62F)), axis.input - 1)
                   : 0;
}

ResampleTaps::ResampleTaps(const Resampling& how, const ResampledAxis& axis, DType dtype) {
  const bool is_cubic = how.interpolation == Interpolation::kCubic;
  const double squeeze = how.antialiases ? std::min(axis.scale, 1.0) : 1;
  const auto reach = static_cast<std::int64_t>(std::ceil((is_cubic ? 2 : 1) / squeeze));
  width = 2 * reach;
  places = Tensor(DType::kInt64, {axis.output, width});
  Tensor wide(DType::kFloat64, places.shape());
  for (std::int64_t position = 0; position < axis.output; ++position) {
    const auto row = wide.mutable_values<double>().subspan(position * width, width);
    const double at = std::fmin(std::fmax(source_coordinate<double>(how, axis, position), -1),
                                static_cast<double>(axis.input));
    double total = 0;
    for (std::int64_t tap = 0; tap < width; ++tap) {
      const std::int64_t place = static_cast<std::int64_t>(std::floor(at)) + 1 - reach + tap;
      const std::int64_t inside = std::clamp<std::int64_t>(place, 0, axis.input - 1);
      const double distance = (static_cast<double>(place) - at) * squeeze;
      row[tap] = is_cubic ? cubic_weight(distance, how.cubic_coefficient) : linear_weight(distance);
      if (how.excludes_outside && place != inside) row[tap] = 0;
      places.mutable_values<std::int64_t>()[position * width + tap] = inside;
      total += row[tap];
    }
    for (double& weight : row) weight /= total == 0 ? 1 : total;
  }
  weights = cast(wide, dtype);
}

}  // namespace headrace

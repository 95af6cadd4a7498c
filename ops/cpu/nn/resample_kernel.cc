#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/nn/interpolation.h"
#include "ops/nn/resampling.h"
#include "ops/shapes/array_shapes.h"

// `_Resize` works on one axis at a time, so no layout changes a bit of its result.
namespace headrace::cpu {
namespace {

/// One axis, with the part of it that a crop reads, from 0 to 1.
struct ResampledAxis : Resampling::Axis {
  double start = 0;
  double end = 1;
};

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

/// In float, since that decides the ties as ONNX Runtime does.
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

/// For each output, `width` inputs and their weights.
struct ResampleTaps {
  ResampleTaps(const Resampling& how, const ResampledAxis& axis, DType dtype) {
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
        row[tap] =
            is_cubic ? cubic_weight(distance, how.cubic_coefficient) : linear_weight(distance);
        if (how.excludes_outside && place != inside) row[tap] = 0;
        places.mutable_values<std::int64_t>()[position * width + tap] = inside;
        total += row[tap];
      }
      for (double& weight : row) weight /= total == 0 ? 1 : total;
    }
    weights = cast(wide, dtype);
  }

  std::int64_t width;
  Tensor places;
  Tensor weights;
};

/// Calls `fill(position, first input of its block, its outputs, how many)` for each run of outputs
/// that have one position along the axis.
template <class T, class Fill>
void for_each_resampled_run(const KernelContext& context, const Tensor& input, Tensor& output,
                            const ResampledAxis& axis, std::int64_t taps, const Fill& fill) {
  const std::int64_t inner = extent(input.shape(), axis.axis + 1, input.rank());
  const T* const from = static_cast<const T*>(input.data());
  T* const to = static_cast<T*>(output.mutable_data());
  context.parallel_for(output.size() / inner, taps * (1 + 2 * kNsPerByte * sizeof(T) * inner),
                       [&](std::int64_t begin, std::int64_t end) {
                         const T* block = from + begin / axis.output * axis.input * inner;
                         for (std::int64_t run = begin, position = begin % axis.output; run < end;
                              ++run) {
                           fill(position, block, to + run * inner, inner);
                           if (++position < axis.output) continue;
                           position = 0;
                           block += axis.input * inner;
                         }
                       });
}

void pick_nearest(const KernelContext& context, const Resampling& how, const ResampledAxis& axis,
                  const Tensor& input, Tensor& output) {
  Tensor sources(DType::kInt64, {axis.output});
  std::int64_t* const places = sources.mutable_values<std::int64_t>().data();
  for (std::int64_t at = 0; at < axis.output; ++at) places[at] = nearest_source(how, axis, at);
  dispatch_storage(input.dtype(), [&]<class T>() {
    for_each_resampled_run<T>(context, input, output, axis, 1,
                              [&](std::int64_t at, const T* block, T* to, std::int64_t inner) {
                                if (inner == 1) {
                                  *to = block[places[at]];
                                } else {
                                  std::copy_n(block + places[at] * inner, inner, to);
                                }
                              });
  });
}

void blend_neighbours(const KernelContext& context, const Resampling& how,
                      const ResampledAxis& axis, const Tensor& input, Tensor& output) {
  const ResampleTaps taps(how, axis, input.dtype());
  dispatch(kFloats, input.dtype(), [&]<class T>() {
    const std::int64_t* const places = taps.places.values<std::int64_t>().data();
    const T* const weights = taps.weights.values<T>().data();
    const auto blend = [&](std::int64_t at, const T* block, T* __restrict to, std::int64_t inner) {
      const std::int64_t first = at * taps.width;
      if (inner == 1) {
        T sum = weights[first] * block[places[first]];
        for (std::int64_t tap = first + 1; tap < first + taps.width; ++tap)
          sum += weights[tap] * block[places[tap]];
        *to = sum;
        return;
      }
      for (std::int64_t i = 0; i < inner; ++i)
        to[i] = weights[first] * block[places[first] * inner + i];
      for (std::int64_t tap = first + 1; tap < first + taps.width; ++tap) {
        for (std::int64_t i = 0; i < inner; ++i)
          to[i] += weights[tap] * block[places[tap] * inner + i];
      }
    };
    for_each_resampled_run<T>(context, input, output, axis, taps.width, blend);
  });
}

/// Sets the outputs that a crop takes from outside the input.
void extrapolate(const Resampling& how, const ResampledAxis& axis, Tensor& output) {
  const DType dtype = output.dtype();
  const Tensor value = cast(Tensor::scalar(how.extrapolation_value), dtype);
  const std::int64_t inner = extent(output.shape(), axis.axis + 1, output.rank());
  for (std::int64_t position = 0; position < axis.output; ++position) {
    const auto at = source_coordinate<float>(how, axis, position);
    if (at >= 0 && at <= static_cast<float>(axis.input - 1)) continue;
    for (std::int64_t first = position * inner; first < output.size(); first += axis.output * inner)
      fill_elements(dtype, value.data(), element_at(output.mutable_data(), dtype, first), inner);
  }
}

std::vector<ResampledAxis> changed_axes(const KernelContext& context, const Resampling& how) {
  const auto steps = how.plan(context.input(0).shape(), listed_numbers(context.input(2)),
                              filled_shape(to_dims(context.input(3))));
  const bool crops = how.coordinates == Resampling::Coordinates::kCrop;
  const std::vector<double> region =
      crops ? listed_numbers(context.input(1)) : std::vector<double>();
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
  return axes;
}

Kernel make_resample(const KernelSetup& setup) {
  return [how = Resampling(setup.node)](KernelContext& context) {
    std::vector<ResampledAxis> axes = changed_axes(context, how);
    // The last axis is the slowest to resample, so it goes where there are the fewest elements.
    if (!axes.empty() && axes[0].output > axes[0].input) std::ranges::reverse(axes);
    Tensor values = context.input(0);
    const DType dtype = values.dtype();
    Shape shape = values.shape();
    for (const ResampledAxis& axis : axes) shape[axis.axis] = axis.output;
    if (shape.num_elements() == 0) return context.set_output(0, Tensor(dtype, shape));
    const bool blends = how.interpolation != Interpolation::kNearest;
    if (blends) values = cast(values, blending_dtype(dtype));
    shape = values.shape();
    for (const ResampledAxis& axis : axes) {
      shape[axis.axis] = axis.output;
      Tensor next(values.dtype(), shape);
      (blends ? blend_neighbours : pick_nearest)(context, how, axis, values, next);
      values = std::move(next);
    }
    if (how.coordinates == Resampling::Coordinates::kCrop) {
      for (const ResampledAxis& axis : axes) extrapolate(how, axis, values);
    }
    context.set_output(0, blends ? blended_as(std::move(values), dtype) : std::move(values));
  };
}

}  // namespace

void add_resample_kernel(Device& device) { device.add("_Resize", make_resample); }

}  // namespace headrace::cpu

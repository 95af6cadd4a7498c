#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/nn/interpolation.h"
#include "ops/nn/resampling_taps.h"
#include "ops/shapes/array_shapes.h"

// `_Resize` works on one axis at a time, so no layout changes a bit of its result.
namespace headrace::cpu {
namespace {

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
    if (lies_in_input(how, axis, position)) continue;
    for (std::int64_t first = position * inner; first < output.size(); first += axis.output * inner)
      fill_elements(dtype, value.data(), element_at(output.mutable_data(), dtype, first), inner);
  }
}

Kernel make_resample(const KernelSetup& setup) {
  return [how = Resampling(setup.node)](KernelContext& context) {
    const std::vector<ResampledAxis> axes = resampled_axes(
        how, context.input(0).shape(), context.input(1), context.input(2), context.input(3));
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

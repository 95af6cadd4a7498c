#include <numeric>

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/image/image_filter.h"
#include "ops/cpu/nn/resize_grids.h"
#include "ops/gradients/image_gradients.h"
#include "ops/nn/resize.h"

// A resize is linear, so its gradient is a resize too, with the weights of each axis transposed.
namespace headrace::cpu {
namespace {

/// `length` is that of the filter's source.
AxisFilter transposed_filter(const AxisFilter& filter, std::int64_t length) {
  PooledVector<std::int64_t> ends(length + 1);
  for (std::int64_t at = 0; at < filter.length(); ++at) {
    for (const AxisFilter::Tap& tap : filter.taps_of(at)) ++ends[tap.pixel + 1];
  }
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  PooledVector<AxisFilter::Tap> taps(filter.tap_count());
  for (std::int64_t at = 0; at < filter.length(); ++at) {
    for (const AxisFilter::Tap& tap : filter.taps_of(at))
      taps[ends[tap.pixel]++] = {at, tap.weight};
  }
  AxisFilter result(length);
  for (std::int64_t pixel = 0, next = 0; pixel < length; ++pixel) {
    for (; next < ends[pixel]; ++next) result.add_tap(taps[next].pixel, taps[next].weight);
    result.finish_pixel();
  }
  return result;
}

Kernel resize_gradient(const Node& node, FilterMaker forward_filter) {
  const DType dtype = node.outputs[0].dtype;
  if (!contains(kFloats | kHalves, dtype)) fail_unsupported(dtype);
  return [forward_filter = std::move(forward_filter), dtype](KernelContext& context) {
    const Shape& to = context.input(0).shape();
    const Shape from = resize_source_shape(to, context.input(1).shape());
    Tensor result(DType::kFloat32, from);
    if (result.size() > 0) {
      const ImageFilter forward = forward_filter(context, {from[1], to[1], context.cancellation()},
                                                 {from[2], to[2], context.cancellation()});
      apply_filter(
          context, context.input(0),
          {transposed_filter(forward.rows, from[1]), transposed_filter(forward.columns, from[2])},
          result.mutable_values<float>());
    }
    context.set_output(0, cast(result, dtype));
  };
}

AxisFilter bilinear_filter(const ResizeGrid& grid, const ResizedAxis& axis) {
  AxisFilter filter(axis.to);
  for (std::int64_t at = 0; at < axis.to; ++at) {
    const PixelPair pair = grid.between(at, axis.from, axis.to);
    filter.add_tap(pair.lower, 1 - pair.weight);
    filter.add_tap(pair.upper, pair.weight);
    filter.finish_pixel();
  }
  return filter;
}

Kernel make_bilinear_gradient(const KernelSetup& setup) {
  return resize_gradient(setup.node, [grid = ResizeGrid(setup.node)](
                                         const KernelContext& /*context*/, const ResizedAxis& rows,
                                         const ResizedAxis& columns) {
    return ImageFilter{bilinear_filter(grid, rows), bilinear_filter(grid, columns)};
  });
}

Kernel make_bicubic_gradient(const KernelSetup& setup) {
  return resize_gradient(setup.node, bicubic_filter_maker(setup.node));
}

Kernel make_scaling_gradient(const KernelSetup& setup) {
  return resize_gradient(setup.node, scaling_filter_maker(setup.node));
}

/// This one has no weights, and keeps the precision of doubles and integers.
Kernel make_nearest_gradient(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  if (!contains(kReals | kHalves, dtype)) fail_unsupported(dtype);
  return [grid = ResizeGrid(setup.node), dtype](KernelContext& context) {
    const Tensor gradient =
        cast(context.input(0), contains(kInts, dtype) ? DType::kInt64 : widened(dtype));
    const Shape& to = gradient.shape();
    const Shape from = resized_shape(to, &context.input(1));
    Tensor result = Tensor::zeros(gradient.dtype(), from);
    dispatch(kFloats | TypeList<std::int64_t>(), result.dtype(), [&]<class T>() {
      if (result.size() == 0) return;
      PooledVector<std::int64_t> columns(to[2]);
      for (std::int64_t x = 0; x < to[2]; ++x) columns[x] = grid.nearest(x, from[2], to[2]);
      T* const out = result.mutable_values<T>().data();
      const auto add_images = [&](std::int64_t begin, std::int64_t end) {
        const std::int64_t channels = to[3];
        const T* terms = gradient.values<T>().data() + begin * extent(to, 1, 4);
        for (std::int64_t row = begin * to[1]; row < end * to[1]; ++row) {
          const std::int64_t source =
              row / to[1] * from[1] + grid.nearest(row % to[1], from[1], to[1]);
          T* const line = out + source * from[2] * channels;
          for (const std::int64_t column : columns) {
            T* __restrict const sums = line + column * channels;
            for (std::int64_t c = 0; c < channels; ++c) sums[c] += terms[c];
            terms += channels;
          }
        }
      };
      context.parallel_for(to[0], 0.3 * static_cast<double>(extent(to, 1, 4)), add_images);
    });
    context.set_output(0, cast(result, dtype));
  };
}

}  // namespace

void add_resize_gradient_kernels(Device& device) {
  device.add("ResizeBilinearGrad", make_bilinear_gradient);
  device.add("ResizeBicubicGrad", make_bicubic_gradient);
  device.add("ScaleAndTranslateGrad", make_scaling_gradient);
  device.add("ResizeNearestNeighborGrad", make_nearest_gradient);
}

}  // namespace headrace::cpu

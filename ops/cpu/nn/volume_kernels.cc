#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/transpose.h"
#include "ops/cpu/gemm/convolve.h"
#include "ops/cpu/nn/windows.h"
#include "ops/nn/volumes.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

// A 3-D convolution is a sum of 2-D ones, one for each tap along the depth. A 3-D pool is a pool of
// the planes and then one along the depth.
namespace headrace::cpu {
namespace {

Tensor widened_tensor(const Tensor& tensor) { return cast(tensor, widened(tensor.dtype())); }

Tensor filter_plane(const Tensor& filter, std::int64_t tap) {
  const Shape shape = sub_shape(filter.shape(), 1, 5);
  return Tensor::view(filter.dtype(), shape,
                      element_at(filter.data(), filter.dtype(), tap * shape.num_elements()));
}

/// The sweep over as many planes as the output has.
ImageSweep over_output_planes(const VolumeSweep& sweep) {
  ImageSweep planes = sweep.planes;
  planes.batch *= sweep.depth.output;
  return planes;
}

/// Calls `visit(output_plane, input_plane)` wherever this tap is not over padding.
template <class Visit>
void for_each_plane_under(const VolumeSweep& sweep, std::int64_t tap, const Visit& visit) {
  const Sweep& depth = sweep.depth;
  for (std::int64_t plane = 0; plane < sweep.planes.batch * depth.output; ++plane) {
    const std::int64_t at = depth.position(plane % depth.output, tap);
    if (at >= 0 && at < depth.input) visit(plane, plane / depth.output * depth.input + at);
  }
}

/// One image for each plane of the output.
Tensor planes_under(const VolumeSweep& sweep, std::int64_t tap, const Tensor& volumes) {
  const DType dtype = volumes.dtype();
  const std::int64_t size = extent(volumes.shape(), 2, 5);
  Tensor images = Tensor::zeros(dtype, over_output_planes(sweep).input_shape(false));
  for_each_plane_under(sweep, tap, [&](std::int64_t to, std::int64_t from) {
    copy_elements(dtype, element_at(volumes.data(), dtype, from * size),
                  element_at(images.mutable_data(), dtype, to * size), size);
  });
  return images;
}

Kernel make_volume_convolution(const KernelSetup& setup) {
  return [window = VolumeWindow(setup.node)](KernelContext& context) {
    const VolumeSweep sweep = window.convolve(context.input(0).shape(), context.input(1).shape());
    const Tensor volumes = widened_tensor(volume_input(context, window, 0));
    const Tensor filter = widened_tensor(context.input(1));
    const DType dtype = volumes.dtype();
    if (!contains(kFloats, dtype)) fail_unsupported(dtype);
    Tensor sum = Tensor::zeros(dtype, sweep.output_shape());
    for (std::int64_t tap = 0; tap < sweep.depth.taps && sum.size() > 0; ++tap) {
      const ImageSweep planes = over_output_planes(sweep);
      Tensor next(dtype, sum.shape());
      convolve(context, planes, planes_under(sweep, tap, volumes), filter_plane(filter, tap),
               next.mutable_data(), {.finish = {.addend = sum.data()}});
      sum = std::move(next);
      context.cancellation().check(sum.size());
    }
    output_volume(context, window, sum, context.input(0).dtype());
  };
}

Kernel make_volume_input_gradient(const KernelSetup& setup) {
  return [window = VolumeWindow(setup.node)](KernelContext& context) {
    const Tensor filter = widened_tensor(context.input(1));
    const VolumeSweep sweep =
        window.convolve(stated_shape(context.input(0), "the sizes"), filter.shape());
    window.check_gradient(sweep, context.input(2).shape());
    const Tensor gradient = widened_tensor(volume_input(context, window, 2));
    const Shape shape = sweep.input_shape();
    Tensor sum = Tensor::zeros(gradient.dtype(), shape);
    dispatch(kFloats, sum.dtype(), [&]<class T>() {
      if (sum.size() == 0 || gradient.size() == 0) return;
      const ImageSweep planes = over_output_planes(sweep);
      const std::int64_t size = extent(shape, 2, 5);
      for (std::int64_t tap = 0; tap < sweep.depth.taps; ++tap) {
        const Tensor part =
            convolved_back(context, planes, filter.shape()[3], filter_plane(filter, tap),
                           gradient.reshaped(planes.output_shape(false)));
        for_each_plane_under(sweep, tap, [&](std::int64_t from, std::int64_t to) {
          T* const target = sum.mutable_values<T>().data() + to * size;
          std::transform(target, target + size, part.values<T>().data() + from * size, target,
                         std::plus());
        });
        context.cancellation().check(sum.size());
      }
    });
    output_volume(context, window, sum, context.input(1).dtype());
  };
}

/// One image for each plane of the output, in which each group has its channels for every tap along
/// the depth. The filter's gradient is then one product, large enough to share among threads.
template <class T>
Tensor with_taps_as_channels(const KernelContext& context, const VolumeSweep& sweep,
                             std::int64_t group_channels, const Tensor& volumes) {
  const Sweep& depth = sweep.depth;
  const std::int64_t planes = sweep.planes.batch * depth.output;
  const std::int64_t size = extent(volumes.shape(), 2, 5);
  Tensor result(volumes.dtype(), {planes, depth.taps, size});
  const auto stack = [&, out = result.mutable_values<T>().data()](std::int64_t begin,
                                                                  std::int64_t end) {
    const std::int64_t length = group_channels;
    const std::int64_t taps = depth.taps;
    for (std::int64_t plane = begin; plane < end; ++plane) {
      T* const image = out + plane * taps * size;
      std::fill_n(image, taps * size, T(0));
      for (std::int64_t tap = 0; tap < taps; ++tap) {
        const std::int64_t at = depth.position(plane % depth.output, tap);
        if (at < 0 || at >= depth.input) continue;
        const T* const from =
            volumes.values<T>().data() + (plane / depth.output * depth.input + at) * size;
        T* __restrict const to = image + tap * length;
        for (std::int64_t first = 0; first < size; first += length) {
          for (std::int64_t c = 0; c < length; ++c) to[first * taps + c] = from[first + c];
        }
      }
    }
  };
  context.parallel_for(planes, 0.5 * static_cast<double>(depth.taps * size), stack);
  return result;
}

Kernel make_volume_filter_gradient(const KernelSetup& setup) {
  return [window = VolumeWindow(setup.node)](KernelContext& context) {
    const Shape shape = stated_shape(context.input(1), "the sizes");
    const VolumeSweep sweep = window.convolve(context.input(0).shape(), shape);
    window.check_gradient(sweep, context.input(2).shape());
    const Tensor volumes = widened_tensor(volume_input(context, window, 0));
    const Tensor gradient = widened_tensor(volume_input(context, window, 2));
    const DType dtype = volumes.dtype();
    if (!contains(kFloats, dtype)) fail_unsupported(dtype);
    if (shape.num_elements() == 0 || gradient.size() == 0)
      return context.set_output(0, Tensor::zeros(context.input(0).dtype(), shape));
    ImageSweep planes = over_output_planes(sweep);
    planes.channels = dim_product(planes.channels, shape[0]);
    const Tensor stacked = dispatch(kFloats, dtype, [&]<class T>() {
      return with_taps_as_channels<T>(context, sweep, shape[3], volumes);
    });
    const Tensor by_plane =
        weight_gradient(context, planes, shape[0] * shape[3], stacked, gradient);
    const Tensor result =
        transposed(context, by_plane.reshaped({shape[1], shape[2], shape[0], shape[3], shape[4]}),
                   {2, 0, 1, 3, 4});
    context.set_output(0, cast(result, context.input(0).dtype()));
  };
}

/// The pool of the planes, and the one along the depth.
std::pair<ImageSweep, ImageSweep> pooling_stages(const VolumeSweep& sweep) {
  ImageSweep planes = sweep.planes;
  planes.batch *= sweep.depth.input;
  const std::int64_t pixels = planes.rows.output * planes.cols.output;
  return {planes,
          {sweep.planes.batch, sweep.depth, Sweep{pixels, 1, 1, 1, 0, pixels}, planes.channels,
           planes.channels}};
}

Kernel make_volume_pool(const KernelSetup& setup) {
  return [window = VolumeWindow(setup.node),
          is_max = setup.node.op == "MaxPool3D"](KernelContext& context) {
    const DType dtype = context.input(0).dtype();
    const VolumeSweep sweep = window.pool(context.input(0).shape());
    if (context.input(0).size() == 0 || sweep.output_shape().num_elements() == 0)
      return context.set_output(0, Tensor::zeros(dtype, window.output_shape(sweep)));
    const auto pooled = [&](const ImageSweep& images, const Tensor& values) {
      return is_max ? max_pooled(context, images, values, dtype)
                    : average_pooled(context, images, values);
    };
    const auto [planes, along_depth] = pooling_stages(sweep);
    const Tensor volumes = widened_tensor(volume_input(context, window, 0));
    const Tensor result = pooled(along_depth, pooled(planes, volumes));
    output_volume(context, window, result.reshaped(sweep.output_shape()), dtype);
  };
}

Kernel make_volume_average_gradient(const KernelSetup& setup) {
  return [window = VolumeWindow(setup.node)](KernelContext& context) {
    const DType dtype = context.input(1).dtype();
    const Shape shape = stated_shape(context.input(0), "the sizes");
    const VolumeSweep sweep = window.pool(shape);
    window.check_gradient(sweep, context.input(1).shape());
    if (shape.num_elements() == 0 || context.input(1).size() == 0)
      return context.set_output(0, Tensor::zeros(dtype, shape));
    const auto [planes, along_depth] = pooling_stages(sweep);
    const Tensor gradient = widened_tensor(volume_input(context, window, 1));
    const Tensor result =
        average_pooled_back(context, planes, average_pooled_back(context, along_depth, gradient));
    output_volume(context, window, result.reshaped(sweep.input_shape()), dtype);
  };
}

}  // namespace

Tensor volume_input(const KernelContext& context, const VolumeWindow& window, int input) {
  const Tensor& given = context.input(input);
  return window.channels_first() ? transposed(context, given, {0, 2, 3, 4, 1}) : given;
}

void output_volume(KernelContext& context, const VolumeWindow& window, const Tensor& volumes,
                   DType dtype) {
  const Tensor result = cast(volumes, dtype);
  context.set_output(
      0, window.channels_first() ? transposed(context, result, {0, 4, 1, 2, 3}) : result);
}

void add_volume_kernels(Device& device) {
  device.add("Conv3D", make_volume_convolution);
  device.add("Conv3DBackpropInputV2", make_volume_input_gradient);
  device.add("Conv3DBackpropFilterV2", make_volume_filter_gradient);
  device.add("AvgPool3DGrad", make_volume_average_gradient);
  device.add("MaxPool3D", make_volume_pool);
  device.add("AvgPool3D", make_volume_pool);
}

}  // namespace headrace::cpu

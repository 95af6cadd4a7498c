#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/gemm/convolve.h"
#include "ops/cpu/nn/windows.h"
#include "ops/nn/volumes.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

// A 3-D convolution is a sum of 2-D ones, one for each tap along the depth. A 3-D pool is a pool of
// the planes and then one along the depth.
namespace headrace::cpu {
namespace {

Tensor widened_input(const KernelContext& context, int input) {
  return cast(context.input(input), widened(context.input(input).dtype()));
}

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

Kernel make_volume_convolution(const KernelSetup& setup) {
  return [window = VolumeWindow(setup.node)](KernelContext& context) {
    const VolumeSweep sweep = window.convolve(context.input(0).shape(), context.input(1).shape());
    const Tensor volumes = widened_input(context, 0);
    const Tensor filter = widened_input(context, 1);
    const DType dtype = volumes.dtype();
    if (!contains(kFloats, dtype)) fail_unsupported(dtype);
    Tensor sum = Tensor::zeros(dtype, sweep.output_shape());
    for (std::int64_t tap = 0; tap < sweep.depth.taps && sum.size() > 0; ++tap) {
      const ImageSweep planes = over_output_planes(sweep);
      const std::int64_t size = extent(volumes.shape(), 2, 5);
      Tensor images = Tensor::zeros(dtype, planes.input_shape(false));
      for_each_plane_under(sweep, tap, [&](std::int64_t to, std::int64_t from) {
        copy_elements(dtype, element_at(volumes.data(), dtype, from * size),
                      element_at(images.mutable_data(), dtype, to * size), size);
      });
      Tensor next(dtype, sum.shape());
      convolve(context, planes, images, filter_plane(filter, tap), next.mutable_data(),
               {.finish = {.addend = sum.data()}});
      sum = std::move(next);
      context.cancellation().check(sum.size());
    }
    context.set_output(0, cast(sum, context.input(0).dtype()));
  };
}

Kernel make_volume_input_gradient(const KernelSetup& setup) {
  return [window = VolumeWindow(setup.node)](KernelContext& context) {
    require_rank(context.input(0).shape(), 1, "the sizes");
    const Shape shape = filled_shape(to_dims(context.input(0)));
    const Tensor filter = widened_input(context, 1);
    const Tensor gradient = widened_input(context, 2);
    const VolumeSweep sweep = window.convolve(shape, filter.shape());
    if (sweep.output_shape() != gradient.shape()) {
      reject("the output has shape {}, but is given as {}", to_string(sweep.output_shape()),
             to_string(gradient.shape()));
    }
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
    context.set_output(0, cast(sum, context.input(1).dtype()));
  };
}

Kernel make_volume_pool(const KernelSetup& setup) {
  return [window = VolumeWindow(setup.node),
          is_max = setup.node.op == "MaxPool3D"](KernelContext& context) {
    const DType dtype = context.input(0).dtype();
    const VolumeSweep sweep = window.pool(context.input(0).shape());
    if (context.input(0).size() == 0 || sweep.output_shape().num_elements() == 0)
      return context.set_output(0, Tensor::zeros(dtype, sweep.output_shape()));
    const auto pooled = [&](const ImageSweep& images, const Tensor& values) {
      return is_max ? max_pooled(context, images, values, dtype)
                    : average_pooled(context, images, values);
    };
    ImageSweep planes = sweep.planes;
    planes.batch *= sweep.depth.input;
    const std::int64_t pixels = planes.rows.output * planes.cols.output;
    const ImageSweep along_depth{sweep.planes.batch, sweep.depth, Sweep{pixels, 1, 1, 1, 0, pixels},
                                 planes.channels, planes.channels};
    const Tensor result = pooled(along_depth, pooled(planes, widened_input(context, 0)));
    context.set_output(0, cast(result, dtype).reshaped(sweep.output_shape()));
  };
}

}  // namespace

void add_volume_kernels(Device& device) {
  device.add("Conv3D", make_volume_convolution);
  device.add("Conv3DBackpropInputV2", make_volume_input_gradient);
  device.add("MaxPool3D", make_volume_pool);
  device.add("AvgPool3D", make_volume_pool);
}

}  // namespace headrace::cpu

#include "ops/cuda/kernels/helper_files.h"
#include "ops/cuda/kernels/sweeps.h"

namespace headrace::cuda {
namespace {

Kernel make_max_pool_gradient(const GpuSetup& setup) {
  return [window = Window(setup.node)](KernelContext& context) {
    const Tensor& images = context.input(0);
    const Tensor& gradient = context.input(2);
    const ImageSweep sweep = window.pool(images.shape());
    window.check_gradient(sweep, context.input(1).shape());
    window.check_gradient(sweep, gradient.shape());
    Tensor result = Gpu::current().allocate(images.dtype(), images.shape());
    launch_over(result.size(),
                kPoolGradientsFile.kernel("max_pool_back", real_definitions(result.dtype())),
                Gpu::address(images), Gpu::address(gradient), Gpu::address(result), result.size(),
                Windows(sweep, window.channels_first()));
    context.set_output(0, std::move(result));
  };
}

Kernel make_average_pool_gradient(const GpuSetup& setup) {
  return [window = Window(setup.node)](KernelContext& context) {
    const Tensor& gradient = context.input(1);
    const Shape shape = stated_image_shape(context.input(0));
    const ImageSweep sweep = window.pool(shape);
    window.check_gradient(sweep, gradient.shape());
    Tensor result = Gpu::current().allocate(gradient.dtype(), shape);
    launch_over(result.size(),
                kPoolGradientsFile.kernel("average_pool_back", real_definitions(result.dtype())),
                Gpu::address(gradient), Gpu::address(result), result.size(),
                Windows(sweep, window.channels_first()));
    context.set_output(0, std::move(result));
  };
}

}  // namespace

void add_pool_gradient_kernels(KernelTable& table) {
  table.add("MaxPoolGrad", {make_max_pool_gradient, {}, needs_dtype(kFloats | kHalves)});
  table.add("AvgPoolGrad", {make_average_pool_gradient, {0}, needs_dtype(kFloats | kHalves)});
}

}  // namespace headrace::cuda

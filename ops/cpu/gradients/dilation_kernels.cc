#include <limits>

#include "ops/cpu/base/kernels.h"
#include "ops/cpu/gemm/images.h"
#include "ops/cpu/gradients/maximum_routes.h"
#include "ops/gradients/window_maxima.h"

// Grayscale dilation: the maximum over a window of the image plus the filter.
namespace headrace::cpu {
namespace {

struct DilatedImages {
  Tensor values;
  Tensor routes;
};

/// The routes lead into the filter or into the images.
DilatedImages dilated_images(const KernelContext& context, const ImageSweep& sweep,
                             bool routes_to_filter) {
  const Tensor images = as_compared(context.input(0));
  const Tensor filter = as_compared(context.input(1));
  const Shape shape = sweep.output_shape(false);
  DilatedImages result{Tensor(images.dtype(), shape), Tensor(DType::kInt64, shape)};
  if (result.values.size() == 0) return result;
  std::int64_t* const all_routes = result.routes.mutable_values<std::int64_t>().data();
  dispatch(kComparedTypes, images.dtype(), [&]<class T>() {
    T* const out = result.values.mutable_values<T>().data();
    const auto dilate_window = [&](const InnerWindow& window) {
      const std::int64_t channels = sweep.channels;
      T* __restrict const best = out + window.pixel * channels;
      std::int64_t* __restrict const routes = all_routes + window.pixel * channels;
      std::fill_n(best, channels, std::numeric_limits<T>::lowest());
      std::fill_n(routes, channels, -1);
      window.for_each_tap([&](std::int64_t tap, std::int64_t pixel) {
        const T* const values = images.values<T>().data() + pixel * channels;
        const T* const heights = filter.values<T>().data() + tap * channels;
        const std::int64_t first = (routes_to_filter ? tap : pixel) * channels;
        for (std::int64_t c = 0; c < channels; ++c) {
          const T sum = values[c] + heights[c];
          routes[c] = best[c] < sum ? first + c : routes[c];
          best[c] = best[c] < sum ? sum : best[c];
        }
      });
    };
    context.parallel_for(output_pixels(sweep), static_cast<double>(filter.size()),
                         [&](std::int64_t begin, std::int64_t end) {
                           for_each_window(sweep, begin, end, dilate_window);
                         });
  });
  return result;
}

Kernel make_dilation(const KernelSetup& setup) {
  return [window = DilationWindow(setup.node)](KernelContext& context) {
    const ImageSweep sweep = window.dilate(context.input(0).shape(), context.input(1).shape());
    context.set_output(
        0, cast(dilated_images(context, sweep, false).values, context.input(0).dtype()));
  };
}

Kernel make_dilation_gradient(const KernelSetup& setup) {
  return [window = DilationWindow(setup.node),
          is_of_filter = setup.node.op == "Dilation2DBackpropFilter"](KernelContext& context) {
    const ImageSweep sweep = window.dilate(context.input(0).shape(), context.input(1).shape());
    window.check_gradient(sweep, context.input(2).shape());
    context.set_output(0, sent_along_routes(context, context.input(2),
                                            dilated_images(context, sweep, is_of_filter).routes,
                                            context.input(is_of_filter ? 1 : 0).shape(),
                                            is_of_filter ? 1 : sweep.batch));
  };
}

}  // namespace

void add_dilation_kernels(Device& device) {
  device.add("Dilation2D", make_dilation);
  device.add("Dilation2DBackpropInput", make_dilation_gradient);
  device.add("Dilation2DBackpropFilter", make_dilation_gradient);
}

}  // namespace headrace::cpu

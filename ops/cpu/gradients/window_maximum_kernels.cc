#include "core/block_pool.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/gemm/images.h"
#include "ops/cpu/gradients/maximum_routes.h"
#include "ops/cpu/nn/windows.h"
#include "ops/gradients/window_maxima.h"
#include "ops/shapes/indices.h"

// Max pools that need to know where each maximum lies. An image is a volume of one plane.
namespace headrace::cpu {
namespace {

/// Of equal values the first wins. The window is one of as many images as the output has planes.
template <class T>
void find_window_maximum(const InnerWindow& window, const Sweep& depth, const T* volumes,
                         T* __restrict best, std::int64_t* __restrict routes) {
  const ImageSweep& sweep = window.sweep;
  const std::int64_t channels = sweep.channels;
  const std::int64_t plane = window.pixel / (sweep.rows.output * sweep.cols.output);
  const std::int64_t at = plane % depth.output;
  const InnerTaps layers(depth, at);
  bool has_tap = false;
  for (std::int64_t layer = layers.begin; layer < layers.end; ++layer) {
    const std::int64_t source = plane / depth.output * depth.input + depth.position(at, layer);
    const std::int64_t shift = (source - plane) * sweep.rows.input * sweep.cols.input;
    window.for_each_tap([&](std::int64_t /*tap*/, std::int64_t pixel) {
      const std::int64_t first = (pixel + shift) * channels;
      const bool is_first = !std::exchange(has_tap, true);
      if (is_first) std::copy_n(volumes + first, channels, best);
      for (std::int64_t c = 0; c < channels; ++c) {
        const bool wins = is_first | (best[c] < volumes[first + c]);
        routes[c] = wins ? first + c : routes[c];
        best[c] = wins ? volumes[first + c] : best[c];
      }
    });
  }
  if (!has_tap) std::fill_n(routes, channels, -1);
}

Tensor routes_to_maxima(const KernelContext& context, const VolumeSweep& sweep,
                        const Tensor& volumes) {
  const Tensor values = as_compared(volumes);
  Tensor result(DType::kInt64, sweep.output_shape());
  if (result.size() == 0) return result;
  std::int64_t* const routes = result.mutable_values<std::int64_t>().data();
  ImageSweep planes = sweep.planes;
  planes.batch *= sweep.depth.output;
  double ns_per_window = 3 + 0.3 * static_cast<double>(planes.channels);
  for (const Sweep& axis : {sweep.depth, planes.rows, planes.cols})
    ns_per_window *= static_cast<double>(std::min(axis.taps, axis.input));
  dispatch(kComparedTypes, values.dtype(), [&]<class T>() {
    context.parallel_for(
        output_pixels(planes), ns_per_window, [&](std::int64_t begin, std::int64_t end) {
          const SmallScratch<T, 512> best(planes.channels);
          for_each_window(planes, begin, end, [&](const InnerWindow& window) {
            find_window_maximum(window, sweep.depth, values.values<T>().data(), best.data(),
                                routes + window.pixel * planes.channels);
          });
        });
  });
  return result;
}

Tensor routes_to_maxima(const KernelContext& context, const ImageSweep& sweep,
                        const Tensor& images) {
  return routes_to_maxima(context, {Sweep{1, 1, 1, 1, 0, 1}, sweep}, images)
      .reshaped(sweep.output_shape(false));
}

Tensor fetched_along_routes(const KernelContext& context, const Tensor& source,
                            const Tensor& routes) {
  const Tensor values = as_compared(source);
  Tensor result(values.dtype(), routes.shape());
  dispatch(kComparedTypes, values.dtype(), [&]<class T>() {
    context.parallel_for(
        result.size(), 1,
        [from = values.values<T>().data(), to = result.mutable_values<T>().data(),
         at = routes.values<std::int64_t>().data()](std::int64_t begin, std::int64_t end) {
          for (std::int64_t i = begin; i < end; ++i) to[i] = at[i] < 0 ? 0 : from[at[i]];
        });
  });
  return cast(result, source.dtype());
}

void require_shape_of_pool_input(const KernelContext& context, int input) {
  const Shape& wanted = context.input(0).shape();
  if (context.input(input).shape() != wanted)
    reject("the gradient has shape {}, but the input {}", to_string(context.input(input).shape()),
           to_string(wanted));
}

/// Adds `step` to the routes of the second image, twice that to the third's, and so on.
void shift_routes_by_image(Tensor& routes, std::int64_t step) {
  if (routes.size() == 0) return;
  const std::span values = routes.mutable_values<std::int64_t>();
  const std::int64_t per_image = routes.size() / routes.shape()[0];
  for (std::int64_t image = 1; image < routes.shape()[0]; ++image) {
    for (std::int64_t& route : values.subspan(image * per_image, per_image)) route += image * step;
  }
}

Kernel make_pool_with_argmax(const KernelSetup& setup) {
  const DType index_dtype = setup.node.outputs[1].dtype;
  if (index_dtype != DType::kInt32 && index_dtype != DType::kInt64) fail_unsupported(index_dtype);
  return [window = argmax_pool_window(setup.node), index_dtype,
          counts_batch = setup.node.attr<bool>("include_batch_in_index")](KernelContext& context) {
    const Tensor& images = context.input(0);
    if (index_dtype == DType::kInt32 && !std::in_range<std::int32_t>(images.size()))
      reject("int32 cannot index {} elements", images.size());
    Tensor routes = routes_to_maxima(context, window.pool(images.shape()), images);
    context.set_output(0, fetched_along_routes(context, images, routes));
    if (!counts_batch) shift_routes_by_image(routes, -extent(images.shape(), 1, 4));
    context.set_output(1, cast(routes, index_dtype));
  };
}

/// The first and the second derivative, which are given the routes.
Kernel make_argmax_gradient(const KernelSetup& setup) {
  return [window = argmax_pool_window(setup.node),
          is_second = setup.node.op == "MaxPoolGradGradWithArgmax",
          counts_batch = setup.node.attr<bool>("include_batch_in_index")](KernelContext& context) {
    const Shape& shape = context.input(0).shape();
    const ImageSweep sweep = window.pool(shape);
    window.check_gradient(sweep, context.input(2).shape());
    const std::int64_t image_size = extent(shape, 1, 4);
    Tensor routes = as_int64(context.input(2));
    if (!counts_batch) shift_routes_by_image(routes, image_size);
    const std::int64_t per_image = extent(routes.shape(), 1, 4);
    for (std::int64_t image = 0; image < shape[0] && per_image > 0; ++image) {
      const auto [least, most] =
          std::ranges::minmax(routes.values<std::int64_t>().subspan(image * per_image, per_image));
      if (least < image * image_size || most >= (image + 1) * image_size)
        reject("an argmax of image {} lies outside it", image);
    }
    if (is_second) {
      require_shape_of_pool_input(context, 1);
      return context.set_output(0, fetched_along_routes(context, context.input(1), routes));
    }
    window.check_gradient(sweep, context.input(1).shape());
    context.set_output(0, sent_along_routes(context, context.input(1), routes, shape, shape[0]));
  };
}

Kernel make_second_pool_gradient(const KernelSetup& setup) {
  return [attrs = Window(setup.node)](KernelContext& context) {
    const Window window =
        attrs.has_sizes() ? attrs : attrs.with_sizes(context.input(3), context.input(4));
    const ImageSweep sweep = window.pool(context.input(0).shape());
    window.check_gradient(sweep, context.input(1).shape());
    require_shape_of_pool_input(context, 2);
    const Tensor routes = routes_to_maxima(context, sweep, working_image(context, window, 0));
    output_image(context, window,
                 fetched_along_routes(context, working_image(context, window, 2), routes),
                 context.input(2).dtype());
  };
}

Kernel make_volume_maximum_gradient(const KernelSetup& setup) {
  return [window = VolumeWindow(setup.node),
          is_second = setup.node.op == "MaxPool3DGradGrad"](KernelContext& context) {
    const VolumeSweep sweep = window.pool(context.input(0).shape());
    window.check_gradient(sweep, context.input(1).shape());
    is_second ? require_shape_of_pool_input(context, 2)
              : window.check_gradient(sweep, context.input(2).shape());
    const Tensor routes = routes_to_maxima(context, sweep, volume_input(context, window, 0));
    const Tensor gradient = volume_input(context, window, 2);
    output_volume(context, window,
                  is_second ? fetched_along_routes(context, gradient, routes)
                            : sent_along_routes(context, gradient, routes, sweep.input_shape(),
                                                sweep.planes.batch),
                  gradient.dtype());
  };
}

}  // namespace

Tensor sent_along_routes(const KernelContext& context, const Tensor& gradient, const Tensor& routes,
                         const Shape& shape, std::int64_t parts) {
  const Tensor terms = as_compared(gradient);
  Tensor result = Tensor::zeros(terms.dtype(), shape);
  dispatch(kComparedTypes, terms.dtype(), [&]<class T>() {
    if (terms.size() == 0) return;
    const std::int64_t size = terms.size() / parts;
    context.parallel_for(
        parts, static_cast<double>(size),
        [size, from = terms.values<T>().data(), to = result.mutable_values<T>().data(),
         at = routes.values<std::int64_t>().data()](std::int64_t begin, std::int64_t end) {
          for (std::int64_t i = begin * size; i < end * size; ++i) {
            if (at[i] >= 0) to[at[i]] += from[i];
          }
        });
  });
  return cast(result, gradient.dtype());
}

void add_window_maximum_kernels(Device& device) {
  device.add("MaxPoolWithArgmax", make_pool_with_argmax);
  device.add("MaxPoolGradWithArgmax", make_argmax_gradient);
  device.add("MaxPoolGradGradWithArgmax", make_argmax_gradient);
  device.add("MaxPoolGradGrad", make_second_pool_gradient);
  device.add("MaxPoolGradGradV2", make_second_pool_gradient);
  device.add("MaxPool3DGrad", make_volume_maximum_gradient);
  device.add("MaxPool3DGradGrad", make_volume_maximum_gradient);
}

}  // namespace headrace::cpu

#include <limits>

#include "core/block_pool.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/simd.h"
#include "ops/cpu/gemm/images.h"
#include "ops/cpu/nn/windows.h"

namespace headrace::cpu {
namespace {

double pooling_ns_per_pixel(const ImageSweep& sweep, std::size_t element_size) {
  return static_cast<double>(std::min(sweep.rows.taps, sweep.rows.input) *
                             std::min(sweep.cols.taps, sweep.cols.input)) *
         (1 + kNsPerByte * static_cast<double>(element_size * sweep.channels));
}

/// Sets an output pixel to `finish` of the taps folded with `combine`. For floats, those two work
/// on vectors of channels.
template <class T, class Combine, class Last>
void fold_window(const InnerWindow& window, const T* images, T* out, T initial,
                 const Combine& combine, const Last& finish) {
  const std::int64_t channels = window.sweep.channels;
  out += window.pixel * channels;
  if constexpr (std::is_floating_point_v<T>) {
    constexpr std::int64_t kLanes = Simd<T>::kLanes;
    const auto fold = [&]<int kVectors>(std::int64_t first, int lanes) {
      std::array<typename Simd<T>::Vector, kVectors> results;
      results.fill(Simd<T>::splat(initial));
      window.for_each_tap([&](std::int64_t /*tap*/, std::int64_t input) {
        const T* values = images + input * channels + first;
        for (int v = 0; v < kVectors; ++v)
          results[v] = combine(results[v], Simd<T>::load(values + v * kLanes, lanes));
      });
      for (int v = 0; v < kVectors; ++v)
        Simd<T>::store(out + first + v * kLanes, finish(results[v]), lanes);
    };
    std::int64_t first = 0;
    for (; first + 4 * kLanes <= channels; first += 4 * kLanes)
      fold.template operator()<4>(first, kLanes);
    for (; first < channels; first += kLanes)
      fold.template operator()<1>(first, static_cast<int>(std::min(+kLanes, channels - first)));
  } else {
    std::fill_n(out, channels, initial);
    window.for_each_tap([&](std::int64_t /*tap*/, std::int64_t input) {
      for (std::int64_t c = 0; c < channels; ++c)
        out[c] = combine(out[c], images[input * channels + c]);
    });
  }
}

template <class Visit>
void pool_in_parallel(const KernelContext& context, const ImageSweep& sweep,
                      std::size_t element_size, const Visit& visit) {
  if (sweep.channels == 0) return;  // there may be any number of empty pixels
  context.parallel_for(output_pixels(sweep), pooling_ns_per_pixel(sweep, element_size),
                       [&](std::int64_t begin, std::int64_t end) __attribute__((flatten)) {
                         const ImageSweep own = sweep;  // which no store can change
                         for_each_window(own, begin, end, visit);
                       });
}

/// The V2 ops take the size and the strides as their last two inputs.
Window pool_window(const Window& window, const KernelContext& context) {
  if (window.has_sizes()) return window;
  const int count = context.input_count();
  return window.with_sizes(context.input(count - 2), context.input(count - 1));
}

/// Where a maximum starts: at the lowest finite number of the image's dtype, which T may widen.
template <class T>
T lowest_pixel(DType dtype) {
  if constexpr (std::is_same_v<T, float>) {
    if (is_half(dtype)) return dtype == DType::kFloat16 ? -0x1.ffcp15F : -0x1.fep127F;
  }
  return std::numeric_limits<T>::lowest();
}

}  // namespace

Tensor max_pooled(const KernelContext& context, const ImageSweep& sweep, const Tensor& images,
                  DType dtype) {
  Tensor result(images.dtype(), sweep.output_shape(false));
  dispatch(kReals, images.dtype(), [&]<class T>() {
    pool_in_parallel(context, sweep, sizeof(T),
                     [from = images.values<T>().data(), to = result.mutable_values<T>().data(),
                      lowest = lowest_pixel<T>(dtype)](const InnerWindow& inner) {
                       // A NaN on either side is the result.
                       const auto larger = [](auto x, auto y) {
                         return ((x < y) | (y != y)) ? y : x;  // NOLINT(misc-redundant-expression)
                       };
                       fold_window(inner, from, to, lowest, larger, std::identity());
                     });
  });
  return result;
}

Tensor average_pooled(const KernelContext& context, const ImageSweep& sweep, const Tensor& images) {
  Tensor result(images.dtype(), sweep.output_shape(false));
  dispatch(kFloats, images.dtype(), [&]<class T>() {
    pool_in_parallel(context, sweep, sizeof(T),
                     [from = images.values<T>().data(),
                      to = result.mutable_values<T>().data()](const InnerWindow& inner) {
                       fold_window(inner, from, to, T(0), std::plus(),
                                   [&](auto sum) { return sum / static_cast<T>(inner.size()); });
                     });
  });
  return result;
}

Tensor average_pooled_back(const KernelContext& context, const ImageSweep& sweep,
                           const Tensor& gradient) {
  Tensor result = Tensor::zeros(gradient.dtype(), sweep.input_shape(false));
  dispatch(kFloats, gradient.dtype(), [&]<class T>() {
    T* out = result.mutable_values<T>().data();
    for_each_window_by_image(context, sweep, pooling_ns_per_pixel(sweep, 8),
                             [&](const InnerWindow& inner) {
                               const std::int64_t channels = sweep.channels;
                               const T* from = gradient.values<T>().data() + inner.pixel * channels;
                               const T share = 1 / static_cast<T>(inner.size());
                               inner.for_each_tap([&](std::int64_t /*tap*/, std::int64_t input) {
                                 T* __restrict to = out + input * channels;
                                 for (std::int64_t c = 0; c < channels; ++c)
                                   to[c] += from[c] * share;
                               });
                             });
  });
  return result;
}

namespace {

Kernel make_max_pool(const KernelSetup& setup) {
  return [attrs = Window(setup.node)](KernelContext& context) {
    const Window window = pool_window(attrs, context);
    const ImageSweep sweep = window.pool(context.input(0).shape());
    const DType dtype = context.input(0).dtype();
    output_image(context, window,
                 max_pooled(context, sweep, working_image(context, window, 0), dtype), dtype);
  };
}

Kernel make_average_pool(const KernelSetup& setup) {
  return [window = Window(setup.node)](KernelContext& context) {
    const ImageSweep sweep = window.pool(context.input(0).shape());
    output_image(context, window, average_pooled(context, sweep, working_image(context, window, 0)),
                 context.input(0).dtype());
  };
}

/// The gradient goes to the first of a window's largest elements.
template <class T>
void route_to_maximum(const InnerWindow& window, const T* images, const T* gradient, T* out) {
  const std::int64_t channels = window.sweep.channels;
  const SmallScratch<T, 512> best_values(channels);
  const SmallScratch<std::int64_t, 512> best_pixels(channels);
  T* __restrict best = best_values.data();
  std::int64_t* __restrict where = best_pixels.data();
  bool has_tap = false;
  window.for_each_tap([&](std::int64_t /*tap*/, std::int64_t input) {
    const T* values = images + input * channels;
    if (!std::exchange(has_tap, true)) {
      std::copy_n(values, channels, best);
      std::fill_n(where, channels, input);
      return;
    }
    for (std::int64_t c = 0; c < channels; ++c) {
      where[c] = best[c] < values[c] ? input : where[c];
      best[c] = best[c] < values[c] ? values[c] : best[c];
    }
  });
  if (!has_tap) return;
  for (std::int64_t c = 0; c < channels; ++c)
    out[where[c] * channels + c] += gradient[window.pixel * channels + c];
}

Kernel make_max_pool_gradient(const KernelSetup& setup) {
  return [attrs = Window(setup.node)](KernelContext& context) {
    const Window window = pool_window(attrs, context);
    const ImageSweep sweep = window.pool(context.input(0).shape());
    window.check_gradient(sweep, context.input(1).shape());
    window.check_gradient(sweep, context.input(2).shape());
    const Tensor images = working_image(context, window, 0);
    const Tensor gradient = working_image(context, window, 2);
    Tensor result = Tensor::zeros(images.dtype(), images.shape());
    dispatch(kReals, images.dtype(), [&]<class T>() {
      T* out = result.mutable_values<T>().data();
      for_each_window_by_image(
          context, sweep, pooling_ns_per_pixel(sweep, 8), [&](const InnerWindow& inner) {
            route_to_maximum(inner, images.values<T>().data(), gradient.values<T>().data(), out);
          });
    });
    output_image(context, window, result, context.input(0).dtype());
  };
}

Kernel make_average_pool_gradient(const KernelSetup& setup) {
  return [window = Window(setup.node)](KernelContext& context) {
    const ImageSweep sweep = window.pool(stated_image_shape(context.input(0)));
    window.check_gradient(sweep, context.input(1).shape());
    const Tensor gradient = working_image(context, window, 1);
    output_image(context, window, average_pooled_back(context, sweep, gradient),
                 context.input(1).dtype());
  };
}

}  // namespace

void add_pool_kernels(Device& device) {
  for (const char* op : {"MaxPool", "MaxPoolV2"}) device.add(op, make_max_pool);
  for (const char* op : {"MaxPoolGrad", "MaxPoolGradV2"}) device.add(op, make_max_pool_gradient);
  device.add("AvgPool", make_average_pool);
  device.add("AvgPoolGrad", make_average_pool_gradient);
}

}  // namespace headrace::cpu

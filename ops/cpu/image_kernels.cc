#include <limits>

#include "core/block_pool.h"
#include "core/dispatch.h"
#include "ops/cpu/gemm.h"
#include "ops/cpu/kernels.h"
#include "ops/cpu/product.h"
#include "ops/cpu/transpose.h"
#include "ops/lane_math.h"
#include "ops/nn_shapes.h"

// Convolution and pooling. Both work on NHWC images in float or wider.
namespace headrace::cpu {
namespace {

Tensor working_image(const KernelContext& context, const Window& window) {
  const Tensor image = cast(context.input(0), widened(context.input(0).dtype()));
  return window.channels_first() ? transposed(context, image, {0, 2, 3, 1}) : image;
}

void output_image(KernelContext& context, const Window& window, const Tensor& image) {
  context.set_output(
      0, cast(window.channels_first() ? transposed(context, image, {0, 3, 1, 2}) : image,
              context.input(0).dtype()));
}

/// Calls `visit` with the channels under each tap of one output pixel, or null for padding.
/// Padding can be skipped only where the taps are not dilated.
template <bool kVisitsPadding, class T, class Visit>
void for_each_tap(const ImageSweep& sweep, const T* image, std::int64_t pixel, const Visit& visit) {
  const std::int64_t out_col = pixel % sweep.cols.output;
  const std::int64_t out_row = pixel / sweep.cols.output % sweep.rows.output;
  const std::int64_t batch = pixel / sweep.cols.output / sweep.rows.output;
  const auto taps = [](const Sweep& axis, std::int64_t at) {
    if (kVisitsPadding) return std::pair<std::int64_t, std::int64_t>(0, axis.taps);
    const std::int64_t first = axis.position(at, 0);
    return std::pair(std::max<std::int64_t>(0, -first), std::min(axis.taps, axis.input - first));
  };
  const auto [first_row_tap, end_row_tap] = taps(sweep.rows, out_row);
  const auto [first_col_tap, end_col_tap] = taps(sweep.cols, out_col);
  for (std::int64_t row_tap = first_row_tap; row_tap < end_row_tap; ++row_tap) {
    const std::int64_t row = sweep.rows.position(out_row, row_tap);
    for (std::int64_t col_tap = first_col_tap; col_tap < end_col_tap; ++col_tap) {
      const std::int64_t col = sweep.cols.position(out_col, col_tap);
      const bool is_inside =
          row >= 0 && row < sweep.rows.input && col >= 0 && col < sweep.cols.input;
      const std::int64_t at = (batch * sweep.rows.input + row) * sweep.cols.input + col;
      visit(is_inside ? image + at * sweep.channels : nullptr);
    }
  }
}

std::int64_t output_pixels(const ImageSweep& sweep) {
  return sweep.batch * sweep.rows.output * sweep.cols.output;
}

/// Copies out the patches of a few pixels at a time, and multiplies them by the filter.
template <class T>
void convolve(const KernelContext& context, const ImageSweep& sweep, const T* image,
              const Tensor& filter, T* out, const Epilogue& epilogue) {
  constexpr std::int64_t kTilePixels = 128;
  const std::int64_t group_channels = filter.shape()[2];
  const std::int64_t groups = sweep.channels / group_channels;
  const std::int64_t group_outputs = sweep.output_channels / groups;
  const std::int64_t depth = extent(filter.shape(), 0, 3);
  const std::int64_t pixels = output_pixels(sweep);
  const MatrixView<T> weights{filter.values<T>().data(), sweep.output_channels};
  const auto convolve_tiles = [&](std::int64_t begin, std::int64_t end) {
    const Scratch<T> patches(std::min(kTilePixels, pixels) * depth);
    for (std::int64_t task = begin; task < end; ++task) {
      const std::int64_t group = task % groups;
      const std::int64_t first = task / groups * kTilePixels;
      const std::int64_t count = std::min(kTilePixels, pixels - first);
      T* patch = patches.data();
      for (std::int64_t pixel = first; pixel < first + count; ++pixel) {
        for_each_tap<true>(sweep, image, pixel, [&](const T* channels) {
          patch = channels ? std::copy_n(channels + group * group_channels, group_channels, patch)
                           : std::fill_n(patch, group_channels, T(0));
        });
      }
      const std::int64_t corner = first * sweep.output_channels + group * group_outputs;
      gemm<T>(count, group_outputs, depth, {patches.data(), depth},
              weights.from(0, group * group_outputs), out + corner, sweep.output_channels);
      epilogue.finish_tile(corner, count, group_outputs, sweep.output_channels);
    }
  };
  const double ns_per_value =
      2 * kNsPerByte * sizeof(T) + kNsPerMultiplyAdd * static_cast<double>(group_outputs);
  const double ns_per_pixel = ns_per_value * static_cast<double>(depth) +
                              epilogue.ns_per_element * static_cast<double>(group_outputs);
  context.parallel_for(ceil_div(pixels, kTilePixels) * groups,
                       ns_per_pixel * static_cast<double>(std::min(kTilePixels, pixels)),
                       convolve_tiles);
}

Kernel make_conv2d(const KernelSetup& setup) {
  return [window = Window(setup.node)](KernelContext& context) {
    const ImageSweep sweep = window.convolve(context.input(0).shape(), context.input(1).shape());
    const Tensor image = working_image(context, window);
    const Tensor filter = cast(context.input(1), image.dtype());
    Tensor result(image.dtype(), sweep.output_shape(false));
    dispatch(kFloats, image.dtype(), [&]<class T>() {
      convolve(context, sweep, image.values<T>().data(), filter, result.mutable_values<T>().data(),
               {});
    });
    output_image(context, window, result);
  };
}

double pooling_ns_per_pixel(const ImageSweep& sweep, std::size_t element_size) {
  return static_cast<double>(std::min(sweep.rows.taps, sweep.rows.input) *
                             std::min(sweep.cols.taps, sweep.cols.input)) *
         (3 + kNsPerByte * static_cast<double>(element_size * sweep.channels));
}

template <class T>
void max_pool(const KernelContext& context, const ImageSweep& sweep, const T* image, T* out) {
  const std::int64_t channels = sweep.channels;
  const double ns = pooling_ns_per_pixel(sweep, sizeof(T));
  context.parallel_for(output_pixels(sweep), ns, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t pixel = begin; pixel < end; ++pixel) {
      T* __restrict best = out + pixel * channels;
      std::fill_n(best, channels, std::numeric_limits<T>::lowest());
      for_each_tap<false>(sweep, image, pixel, [&](const T* values) {
        for (std::int64_t i = 0; i < channels; ++i) best[i] = lane::max(best[i], values[i]);
      });
    }
  });
}

Kernel make_max_pool(const KernelSetup& setup) {
  return [window = Window(setup.node)](KernelContext& context) {
    const ImageSweep sweep = window.pool(context.input(0).shape());
    const Tensor image = working_image(context, window);
    Tensor result(image.dtype(), sweep.output_shape(false));
    dispatch(kReals, image.dtype(), [&]<class T>() {
      max_pool(context, sweep, image.values<T>().data(), result.mutable_values<T>().data());
    });
    output_image(context, window, result);
  };
}

/// Padding counts neither in the sum nor in the divisor.
template <class T>
void average_pool(const KernelContext& context, const ImageSweep& sweep, const T* image, T* out) {
  const std::int64_t channels = sweep.channels;
  const double ns = pooling_ns_per_pixel(sweep, sizeof(T));
  context.parallel_for(output_pixels(sweep), ns, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t pixel = begin; pixel < end; ++pixel) {
      T* __restrict sums = out + pixel * channels;
      std::fill_n(sums, channels, T(0));
      std::int64_t taps = 0;
      for_each_tap<false>(sweep, image, pixel, [&](const T* values) {
        for (std::int64_t i = 0; i < channels; ++i) sums[i] += values[i];
        ++taps;
      });
      for (std::int64_t i = 0; i < channels; ++i) sums[i] /= static_cast<T>(taps);
    }
  });
}

Kernel make_average_pool(const KernelSetup& setup) {
  return [window = Window(setup.node)](KernelContext& context) {
    const ImageSweep sweep = window.pool(context.input(0).shape());
    const Tensor image = working_image(context, window);
    Tensor result(image.dtype(), sweep.output_shape(false));
    dispatch(kFloats, image.dtype(), [&]<class T>() {
      average_pool(context, sweep, image.values<T>().data(), result.mutable_values<T>().data());
    });
    output_image(context, window, result);
  };
}

}  // namespace

Product conv2d_product(const Node& node) {
  return [window = Window(node)](const KernelContext& context, const Tensor& image,
                                 const Tensor& filter, void* out, const Epilogue& epilogue) {
    dispatch(kFloats, image.dtype(), [&]<class T>() {
      convolve(context, window.convolve(image.shape(), filter.shape()), image.values<T>().data(),
               filter, static_cast<T*>(out), epilogue);
    });
  };
}

void add_image_kernels(Device& device) {
  device.add("Conv2D", make_conv2d);
  device.add("MaxPool", make_max_pool);
  device.add("AvgPool", make_average_pool);
}

}  // namespace headrace::cpu

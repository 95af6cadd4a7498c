#include "core/block_pool.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/gemm/convolve.h"
#include "ops/cpu/gemm/images.h"
#include "ops/cpu/gemm/patches.h"
#include "ops/cpu/nn/windows.h"

// A depthwise filter has the layout of a grouped one whose groups are single channels.
namespace headrace::cpu {
namespace {

/// The sizes of a convolution, whose gradient is given as NHWC images.
struct ConvGradient {
  ConvGradient(const ImageSweep& sweep, std::int64_t group_channels)
      : sweep(sweep),
        taps(sweep.rows.taps * sweep.cols.taps),
        group_channels(group_channels),
        groups(sweep.channels / group_channels),
        group_outputs(sweep.output_channels / groups) {}

  bool is_depthwise() const { return group_channels == 1 && groups > 1; }

  ImageSweep sweep;
  std::int64_t taps;
  std::int64_t group_channels;
  std::int64_t groups;
  std::int64_t group_outputs;
};

/// Without strides, this is the convolution of the gradient with the filter turned around.
template <class T>
void convolve_backwards(const KernelContext& context, const ConvGradient& conv, const T* filter,
                        const Tensor& gradient, T* out) {
  const ImageSweep& sweep = conv.sweep;
  Tensor turned(gradient.dtype(),
                {sweep.rows.taps, sweep.cols.taps, conv.group_outputs, sweep.channels});
  const T* last_tap = filter + (conv.taps - 1) * conv.group_channels * sweep.output_channels;
  copy_strided(
      context, last_tap, {conv.taps, conv.group_outputs, conv.groups, conv.group_channels},
      {-conv.group_channels * sweep.output_channels, 1, conv.group_outputs, sweep.output_channels},
      turned);
  const auto reversed = [](const Sweep& axis) {
    const std::int64_t pad_before = (axis.taps - 1) * axis.dilation - axis.pad_before;
    return Sweep{axis.output, axis.taps, 1, axis.dilation, pad_before, axis.input};
  };
  convolve(context,
           {sweep.batch, reversed(sweep.rows), reversed(sweep.cols), sweep.output_channels,
            sweep.channels},
           gradient, turned, out);
}

/// Computes the gradients of some patches at a time, and adds them to where they came from.
template <class T>
void scatter_patches(const KernelContext& context, const ConvGradient& conv, const T* filter,
                     const T* gradient, T* out) {
  constexpr std::int64_t kChunkElements = 1 << 17;
  const ImageSweep& sweep = conv.sweep;
  const std::int64_t patch = conv.taps * conv.group_channels;
  const std::int64_t pixels = output_pixels(sweep);
  const std::int64_t chunk = std::min(pixels, std::max<std::int64_t>(96, kChunkElements / patch));
  const Scratch<T> patches(chunk * patch);
  for (std::int64_t group = 0; group < conv.groups; ++group) {
    const std::int64_t left = group * conv.group_outputs;
    for (std::int64_t first = 0; first < pixels; first += chunk) {
      const std::int64_t count = std::min(chunk, pixels - first);
      const LeftMatrix<T> rows(
          {gradient + first * sweep.output_channels + left, sweep.output_channels});
      multiply<T>(context,
                  {count, patch, conv.group_outputs, rows,
                   MatrixView<T>{filter + left, sweep.output_channels, true}, patches.data()});
      for_each_window(sweep, first, first + count, [&](const InnerWindow& window) {
        window.for_each_tap([&](std::int64_t tap, std::int64_t input) {
          const std::int64_t length = conv.group_channels;
          const T* from = patches.data() + (window.pixel - first) * patch + tap * length;
          T* __restrict to = out + input * sweep.channels + group * length;
          for (std::int64_t c = 0; c < length; ++c) to[c] += from[c];
        });
      });
    }
  }
}

template <class T>
void scatter_depthwise(const KernelContext& context, const ConvGradient& conv, const T* filter,
                       const T* gradient, T* out) {
  const ImageSweep& sweep = conv.sweep;
  const auto scatter_window = [&](const InnerWindow& window) {
    const T* from = gradient + window.pixel * sweep.output_channels;
    const std::int64_t channels = sweep.channels;
    const std::int64_t multiplier = conv.group_outputs;
    window.for_each_tap([&](std::int64_t tap, std::int64_t input) {
      const T* weights = filter + tap * sweep.output_channels;
      T* __restrict to = out + input * channels;
      if (multiplier == 1) {
        for (std::int64_t c = 0; c < channels; ++c) to[c] += from[c] * weights[c];
        return;
      }
      for (std::int64_t c = 0; c < channels; ++c) {
        for (std::int64_t i = c * multiplier; i < (c + 1) * multiplier; ++i)
          to[c] += from[i] * weights[i];
      }
    });
  };
  for_each_window_by_image(
      context, sweep, 0.2 * static_cast<double>(conv.taps * sweep.output_channels), scatter_window);
}

}  // namespace

Tensor convolved_back(const KernelContext& context, const ImageSweep& sweep,
                      std::int64_t group_channels, const Tensor& filter, const Tensor& gradient) {
  Tensor result = Tensor::zeros(gradient.dtype(), sweep.input_shape(false));
  dispatch(kFloats, gradient.dtype(), [&]<class T>() {
    if (result.size() == 0 || gradient.size() == 0) return;
    const ConvGradient conv(sweep, group_channels);
    const T* weights = filter.values<T>().data();
    T* out = result.mutable_values<T>().data();
    // With few channels, most lanes of a convolution's sums would be idle.
    if (sweep.rows.stride == 1 && sweep.cols.stride == 1 &&
        (conv.is_depthwise() ? conv.group_outputs == 1 : conv.group_channels >= 8)) {
      return convolve_backwards(context, conv, weights, gradient, out);
    }
    (conv.is_depthwise() ? scatter_depthwise<T> : scatter_patches<T>)(context, conv, weights,
                                                                      gradient.values<T>().data(),
                                                                      out);
  });
  return result;
}

namespace {

Kernel make_input_gradient(const KernelSetup& setup) {
  return [window = Window(setup.node)](KernelContext& context) {
    const Shape& filter_shape = context.input(1).shape();
    const Shape& gradient_shape = context.input(2).shape();
    const ImageSweep sweep = window.convolve(
        window.stated_input(context.input(0), filter_shape, gradient_shape), filter_shape);
    window.check_gradient(sweep, gradient_shape);
    const Tensor gradient = working_image(context, window, 2);
    output_image(context, window,
                 convolved_back(context, sweep, window.is_depthwise() ? 1 : filter_shape[2],
                                cast(context.input(1), gradient.dtype()), gradient),
                 context.input(1).dtype());
  };
}

/// The matrix with a column for each patch. Its blocks are copied together.
template <class T>
class PatchColumns final : public LeftFactor<T> {
 public:
  PatchColumns(const ConvGradient& conv, const T* images)
      : patches_(conv.sweep, images, conv.group_channels) {}

  bool makes_copies() const override { return true; }

  void locate(RowBlock<T>& block) const override {
    for (std::int64_t row = 0; row < block.rows; row += kMostBlockDepth)
      copy_rows(block, row, std::min(kMostBlockDepth, block.rows - row));
    for (std::int64_t row = 0; row < block.rows; ++row) block.starts[row] = block.copies + row;
    block.lengths[0] = block.depth;
    block.step = block.rows;
  }

 private:
  void copy_rows(const RowBlock<T>& block, std::int64_t row, std::int64_t rows) const {
    const std::int64_t pieces = patches_.most_pieces(rows);
    const Scratch<const T*> starts(pieces * block.depth);
    const SmallScratch<std::int64_t, 64> lengths(pieces);
    const Scratch<T> borders(rows * block.depth);
    RowBlock<T> source{block.offset, block.first_col, block.depth,   block.first_row + row,
                       rows,         borders.data(),  starts.data(), lengths.data()};
    patches_.locate(source);
    for (std::int64_t piece = 0; piece < source.pieces; row += source.lengths[piece++]) {
      for (std::int64_t pixel = 0; pixel < block.depth; ++pixel) {
        std::copy_n(source.starts[piece * block.depth + pixel], source.lengths[piece],
                    block.copies + pixel * block.rows + row);
      }
    }
  }

  PatchMatrix<T> patches_;
};

/// Sums over fixed runs of pixels first, which is both parallel and more accurate.
template <class T>
void depthwise_filter_gradient(const KernelContext& context, const ConvGradient& conv,
                               const T* images, const T* gradient, T* out) {
  const ImageSweep& sweep = conv.sweep;
  const std::int64_t pixels = output_pixels(sweep);
  const std::int64_t size = conv.taps * sweep.output_channels;
  const std::int64_t run = std::max<std::int64_t>(256, ceil_div(pixels, 256));
  const std::int64_t runs = ceil_div(pixels, run);
  const Scratch<T> partial(runs * size);
  const auto sum_run = [&](std::int64_t index) {
    T* const sums = partial.data() + index * size;
    std::fill_n(sums, size, T(0));
    const auto add_window = [&](const InnerWindow& window) {
      const T* from = gradient + window.pixel * sweep.output_channels;
      const std::int64_t channels = sweep.channels;
      const std::int64_t multiplier = conv.group_outputs;
      window.for_each_tap([&](std::int64_t tap, std::int64_t input) {
        const T* values = images + input * channels;
        T* __restrict to = sums + tap * sweep.output_channels;
        if (multiplier == 1) {
          for (std::int64_t c = 0; c < channels; ++c) to[c] += values[c] * from[c];
          return;
        }
        for (std::int64_t c = 0; c < channels; ++c) {
          for (std::int64_t i = c * multiplier; i < (c + 1) * multiplier; ++i)
            to[i] += values[c] * from[i];
        }
      });
    };
    for_each_window(sweep, index * run, std::min(pixels, (index + 1) * run), add_window);
  };
  context.parallel_for(runs, 0.2 * static_cast<double>(run * size),
                       [&](std::int64_t begin, std::int64_t end) {
                         for (std::int64_t index = begin; index < end; ++index) sum_run(index);
                       });
  for (const T* sums = partial.data(); sums != partial.data() + runs * size; sums += size) {
    for (std::int64_t i = 0; i < size; ++i) out[i] += sums[i];
  }
}

Kernel make_filter_gradient(const KernelSetup& setup) {
  return [window = Window(setup.node)](KernelContext& context) {
    const Shape filter_shape = stated_image_shape(context.input(1));
    const ImageSweep sweep = window.convolve(context.input(0).shape(), filter_shape);
    window.check_gradient(sweep, context.input(2).shape());
    const Tensor images = working_image(context, window, 0);
    const Tensor gradient = working_image(context, window, 2);
    const Tensor result =
        weight_gradient(context, sweep, window.is_depthwise() ? 1 : filter_shape[2], images,
                        gradient)
            .reshaped(filter_shape);
    context.set_output(0, cast(result, context.input(0).dtype()));
  };
}

}  // namespace

Tensor weight_gradient(const KernelContext& context, const ImageSweep& sweep,
                       std::int64_t group_channels, const Tensor& images, const Tensor& gradient) {
  Tensor result = Tensor::zeros(
      gradient.dtype(), {sweep.rows.taps, sweep.cols.taps, group_channels, sweep.output_channels});
  dispatch(kFloats, gradient.dtype(), [&]<class T>() {
    if (result.size() == 0 || gradient.size() == 0) return;
    const ConvGradient conv(sweep, group_channels);
    const T* x = images.values<T>().data();
    const T* dy = gradient.values<T>().data();
    T* out = result.mutable_values<T>().data();
    if (conv.is_depthwise()) return depthwise_filter_gradient(context, conv, x, dy, out);
    const MatrixBatch batch{{conv.groups}, {conv.group_channels}, {conv.group_outputs}};
    multiply<T>(context, {conv.taps * conv.group_channels, conv.group_outputs, output_pixels(sweep),
                          PatchColumns<T>(conv, x), MatrixView<T>{dy, sweep.output_channels}, out,
                          nullptr, &batch, true});
  });
  return result;
}

void add_conv_gradient_kernels(Device& device) {
  for (const std::string op : {"Conv2D", "DepthwiseConv2dNative"}) {
    device.add(op + "BackpropInput", make_input_gradient);
    device.add(op + "BackpropFilter", make_filter_gradient);
  }
}

}  // namespace headrace::cpu

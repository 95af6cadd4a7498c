#include "ops/cuda/kernels/blas.h"
#include "ops/cuda/kernels/helper_files.h"
#include "ops/cuda/kernels/strided_copy.h"
#include "ops/cuda/kernels/sweeps.h"

// Depthwise convolution, and the gradients of all convolutions. That of the input is also a
// transposed convolution. A depthwise filter has the layout of one whose groups are single
// channels.
namespace headrace::cuda {
namespace {

Kernel make_depthwise(const GpuSetup& setup) {
  return [window = Window(setup.node)](KernelContext& context) {
    const Tensor& images = context.input(0);
    const Tensor& filter = context.input(1);
    const ImageSweep sweep = window.convolve(images.shape(), filter.shape());
    Tensor output =
        Gpu::current().allocate(images.dtype(), sweep.output_shape(window.channels_first()));
    if (output.size() == 0) return context.set_output(0, std::move(output));
    const auto most_lanes = static_cast<std::int64_t>(16 / size_of(images.dtype()));
    const bool has_packs = !window.channels_first() && sweep.channels == sweep.output_channels &&
                           sweep.channels % most_lanes == 0;
    const std::int64_t lanes = has_packs ? most_lanes : 1;
    const std::int64_t side = sweep.rows.taps;
    const bool is_unrolled = side == sweep.cols.taps && (side == 3 || side == 5);
    const std::string definitions =
        fmt::format("{} constexpr int kLanes = {}, kTaps = {};", real_definitions(images.dtype()),
                    lanes, is_unrolled ? side : 0);
    launch_over(output.size() / lanes, kDepthwiseFile.kernel("depthwise", definitions),
                Gpu::address(images), filter.data(), Gpu::address(output), output.size() / lanes,
                Windows(sweep, window.channels_first()));
    context.set_output(0, std::move(output));
  };
}

/// A convolution of which nothing is empty, and the gradient of its output.
class ConvGradients {
 public:
  ConvGradients(const Window& window, const ImageSweep& sweep, const Shape& filter,
                const Tensor& gradient, bool allows_tf32)
      : sweep_(sweep),
        windows_(sweep, window.channels_first()),
        dtype_(gradient.dtype()),
        allows_tf32_(allows_tf32),
        taps_(sweep.rows.taps * sweep.cols.taps),
        group_channels_(window.is_depthwise() ? 1 : filter[2]),
        groups_(sweep.channels / group_channels_),
        group_outputs_(sweep.output_channels / groups_),
        image_pixels_(sweep.rows.output * sweep.cols.output),
        is_depthwise_(window.is_depthwise() || (group_channels_ == 1 && groups_ > 1)),
        gradient_(window.channels_first() && !is_depthwise_ ? transposed(gradient, {0, 2, 3, 1})
                                                            : gradient) {}

  void find_for_images(const Tensor& filter, const Tensor& images) const {
    if (is_depthwise_) {
      return launch_over(images.size(), kernel("depthwise_back"), gradient_.data(), filter.data(),
                         Gpu::address(images), images.size(), windows_);
    }
    const std::int64_t image_size = images.size() / sweep_.batch;
    for (std::int64_t first = 0; first < sweep_.batch; first += chunk_images()) {
      const std::int64_t count = std::min(chunk_images(), sweep_.batch - first);
      const Matrices patches = allocate_patches(widened(dtype_), count, Matrices::Form::kPlain);
      multiply(gradient_from(first), by_group(filter, Matrices::Form::kTransposed, 0),
               {groups_, count * image_pixels_, patches.row_stride, group_outputs_}, allows_tf32_,
               patches);
      launch_over(count * image_size, kernel("sum_patches"), patches.data(),
                  element_at(Gpu::address(images), dtype_, first * image_size), count * image_size,
                  windows_, patch_sizes(count));
    }
  }

  void find_for_filter(const Tensor& images, const Tensor& filter) const {
    if (is_depthwise_) return sum_parts(depthwise_parts(images, filter.size()), filter);
    const std::int64_t chunks = ceil_div(sweep_.batch, chunk_images());
    const bool is_direct = chunks == 1 && !is_half(dtype_);
    const Tensor parts =
        is_direct ? filter : Gpu::current().allocate(widened(dtype_), {chunks, filter.size()});
    for (std::int64_t chunk = 0; chunk < chunks; ++chunk) {
      const std::int64_t first = chunk * chunk_images();
      const std::int64_t count = std::min(chunk_images(), sweep_.batch - first);
      const Matrices patches = allocate_patches(dtype_, count, Matrices::Form::kTransposed);
      launch_over(patches.tensor.size(), kernel("take_patches"),
                  element_at(images.data(), dtype_, first * (images.size() / sweep_.batch)),
                  patches.data(), patches.tensor.size(), windows_, patch_sizes(count));
      multiply(patches, gradient_from(first),
               {groups_, patches.row_stride, group_outputs_, count * image_pixels_}, allows_tf32_,
               by_group(parts, Matrices::Form::kPlain, chunk * filter.size()));
    }
    if (!is_direct) sum_parts(parts, filter);
  }

 private:
  /// As in conv_gradients.cuh.
  struct Patches {
    std::int64_t pixels;
    std::int64_t taps;
    std::int64_t group_channels;
  };

  const std::shared_ptr<const Function>& kernel(const char* name) const {
    return kConvGradientsFile.kernel(name, real_definitions(dtype_));
  }

  /// How many images have their patches in memory at once.
  std::int64_t chunk_images() const {
    constexpr std::int64_t kMostElements = 1 << 26;
    return std::max<std::int64_t>(1, kMostElements / image_pixels_ / taps_ / sweep_.channels);
  }
  Patches patch_sizes(std::int64_t images) const {
    return {images * image_pixels_, taps_, group_channels_};
  }
  Matrices allocate_patches(DType dtype, std::int64_t images, Matrices::Form form) const {
    const std::int64_t pixels = images * image_pixels_;
    const std::int64_t patch = taps_ * group_channels_;
    return {Gpu::current().allocate(dtype, {groups_, pixels, patch}), form, patch, pixels * patch};
  }

  /// Of a tensor whose rows are the output channels, each group's columns.
  Matrices by_group(const Tensor& tensor, Matrices::Form form, std::int64_t offset) const {
    return {tensor, form, sweep_.output_channels, group_outputs_, offset};
  }
  Matrices gradient_from(std::int64_t image) const {
    return by_group(gradient_, Matrices::Form::kPlain,
                    image * image_pixels_ * sweep_.output_channels);
  }

  Tensor depthwise_parts(const Tensor& images, std::int64_t filter_size) const {
    constexpr std::int64_t kLeastRun = 64;
    constexpr std::int64_t kMostParts = 512;
    const std::int64_t pixels = sweep_.batch * image_pixels_;
    const std::int64_t run = std::max(kLeastRun, ceil_div(pixels, kMostParts));
    Tensor parts = Gpu::current().allocate(widened(dtype_), {ceil_div(pixels, run), filter_size});
    launch_over(parts.size(), kernel("depthwise_filter_parts"), images.data(), gradient_.data(),
                Gpu::address(parts), parts.size(), windows_, pixels, run);
    return parts;
  }

  void sum_parts(const Tensor& parts, const Tensor& sum) const {
    launch_over(sum.size(), kernel("sum_parts"), parts.data(), Gpu::address(sum), sum.size(),
                parts.shape()[0]);
  }

  ImageSweep sweep_;
  Windows windows_;
  DType dtype_;
  bool allows_tf32_;
  std::int64_t taps_;
  std::int64_t group_channels_;
  std::int64_t groups_;
  std::int64_t group_outputs_;
  std::int64_t image_pixels_;  // of the output
  bool is_depthwise_;
  Tensor gradient_;  // with its channels last, for cuBLAS
};

/// One of the first two inputs is an operand of the convolution, and the other gives the sizes of
/// the operand whose gradient is wanted.
Kernel make_conv_gradient(const GpuSetup& setup) {
  return [window = Window(setup.node), is_for_images = setup.node.op.ends_with("Input"),
          allows_tf32 = allows_tf32(setup.node)](KernelContext& context) {
    Gpu& gpu = Gpu::current();
    const Tensor& operand = context.input(is_for_images ? 1 : 0);
    const Tensor& gradient = context.input(2);
    const Shape filter = is_for_images ? operand.shape() : stated_image_shape(context.input(1));
    const ImageSweep sweep = window.convolve(
        is_for_images ? window.stated_input(context.input(0), filter, gradient.shape())
                      : operand.shape(),
        filter);
    window.check_gradient(sweep, gradient.shape());
    Tensor result = gpu.allocate(
        gradient.dtype(), is_for_images ? sweep.input_shape(window.channels_first()) : filter);
    if (result.size() == 0 || operand.size() == 0 || gradient.size() == 0) {
      gpu.zero(Gpu::address(result), result.byte_size());
    } else {
      const ConvGradients gradients(window, sweep, filter, gradient, allows_tf32);
      is_for_images ? gradients.find_for_images(operand, result)
                    : gradients.find_for_filter(operand, result);
    }
    context.set_output(0, std::move(result));
  };
}

}  // namespace

void add_convolution_kernels(KernelTable& table) {
  const auto needs_floats = needs_dtype(kFloats | kHalves);
  const auto needs_blas = [needs_floats](const Module& module, const Node& node) {
    const std::string obstacle = needs_floats(module, node);
    return obstacle.empty() ? blas_obstacle() : obstacle;
  };
  table.add("DepthwiseConv2dNative", {make_depthwise, {}, needs_floats});
  table.add("DepthwiseConv2dNativeBackpropInput", {make_conv_gradient, {0}, needs_floats});
  table.add("DepthwiseConv2dNativeBackpropFilter", {make_conv_gradient, {1}, needs_floats});
  table.add("Conv2DBackpropInput", {make_conv_gradient, {0}, needs_blas});
  table.add("Conv2DBackpropFilter", {make_conv_gradient, {1}, needs_blas});
}

}  // namespace headrace::cuda

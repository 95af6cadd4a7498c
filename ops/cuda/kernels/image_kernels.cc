#include "ops/cuda/kernels/dnn.h"
#include "ops/cuda/kernels/helper_files.h"
#include "ops/cuda/kernels/strided_copy.h"

namespace headrace::cuda {
namespace {

constexpr auto kDnnTypes = kFloats | kHalves;

/// Runs a kernel of kernels/images.cuh.
void sweep_planes(const char* kernel, const DnnImages& images, const Tensor& input,
                  const Tensor& output) {
  struct Planes {
    Sweep rows;
    Sweep cols;
    std::int64_t inner;
  };
  const ImageSweep& sweep = images.sweep;
  launch_over(output.size(), kImagesFile.kernel(kernel, real_definitions(images.dtype)),
              input.size() > 0 ? input.data() : nullptr, Gpu::address(output), output.size(),
              Planes{sweep.rows, sweep.cols, images.channels_first ? 1 : sweep.channels});
}

/// Copies the input with its padding, and changes `images` to match. No value if an image would be
/// too large for cuDNN.
Tensor with_padding(DnnImages& images, const Tensor& input) {
  const auto move_padding = [](Sweep& axis) {
    const std::int64_t reached =
        (axis.output - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1;
    return Sweep{std::exchange(axis.input, reached), 1,      1, 1,
                 std::exchange(axis.pad_before, 0),  reached};
  };
  ImageSweep& sweep = images.sweep;
  const ImageSweep copy{sweep.batch, move_padding(sweep.rows), move_padding(sweep.cols),
                        sweep.channels, sweep.channels};
  if (copy.rows.output > std::numeric_limits<int>::max() / copy.cols.output / copy.channels)
    return {};
  Tensor padded = Gpu::current().allocate(images.dtype, copy.output_shape(images.channels_first));
  sweep_planes("pad", {images.dtype, images.channels_first, copy}, input, padded);
  return padded;
}

bool is_copy_of_constant(Value value) {
  while (value.node->op == kToDeviceOp || value.node->op == "Identity")
    value = value.node->inputs[0];
  return value.constant() != nullptr;
}

Kernel make_conv2d(const GpuSetup& setup) {
  return [window = Window(setup.node), otherwise = on_the_host(setup),
          allows_tf32 = allows_tf32(setup.node),
          is_constant = is_copy_of_constant(setup.node.inputs[1]),
          kept_filter = std::make_shared<Tensor>()](KernelContext& context) {
    Gpu& gpu = Gpu::current();
    Tensor input = context.input(0);
    DnnImages images{input.dtype(), window.channels_first(),
                     window.convolve(input.shape(), context.input(1).shape())};
    Tensor output = gpu.allocate(images.dtype, images.sweep.output_shape(images.channels_first));
    if (output.size() == 0) return context.set_output(0, std::move(output));
    if (!pads_evenly(images.sweep.rows) || !pads_evenly(images.sweep.cols) || input.size() == 0)
      input = with_padding(images, input);
    if (!input.has_value()) return otherwise(context);
    const Tensor filter =
        kept_filter->has_value()
            ? *kept_filter
            : transposed(context.input(1),
                         images.channels_first ? Dims{3, 2, 0, 1} : Dims{3, 0, 1, 2});
    if (is_constant) gpu.keep_for_replays(*kept_filter = filter);
    if (!dnn_convolve(images, input, filter, allows_tf32, output)) return otherwise(context);
    context.set_output(0, std::move(output));
  };
}

std::string conv2d_obstacle(const Module& module, const Node& node) {
  const std::string obstacle = needs_dtype(kDnnTypes)(module, node);
  return obstacle.empty() ? dnn_obstacle() : obstacle;
}

Kernel make_pool(const GpuSetup& setup) {
  return
      [window = Window(setup.node), is_max = setup.node.op == "MaxPool"](KernelContext& context) {
        const Tensor& input = context.input(0);
        const DnnImages images{input.dtype(), window.channels_first(), window.pool(input.shape())};
        Tensor output =
            Gpu::current().allocate(images.dtype, images.sweep.output_shape(images.channels_first));
        const bool suits_dnn =
            contains(kDnnTypes, images.dtype) && input.size() > 0 && output.size() > 0;
        if (!suits_dnn || !dnn_pool(images, input, is_max, output))
          sweep_planes(is_max ? "max_pool" : "average_pool", images, input, output);
        context.set_output(0, std::move(output));
      };
}

}  // namespace

void add_image_kernels(KernelTable& table) {
  table.add("Conv2D", {make_conv2d, {}, conv2d_obstacle});
  table.add("MaxPool", {make_pool, {}, needs_dtype(kReals | kHalves)});
  table.add("AvgPool", {make_pool, {}, needs_dtype(kDnnTypes)});
}

}  // namespace headrace::cuda

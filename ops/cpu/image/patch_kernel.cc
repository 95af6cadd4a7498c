#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/image/patches.h"

namespace headrace::cpu {
namespace {

/// `out` holds zeros, which stay where the patch is outside the image.
void copy_patch(const ImageSweep& sweep, std::int64_t patch, const Tensor& images, void* out) {
  const Sweep& rows = sweep.rows;
  const Sweep& cols = sweep.cols;
  const DType dtype = images.dtype();
  const std::int64_t image = patch / cols.output / rows.output;
  for (std::int64_t i = 0; i < rows.taps; ++i) {
    const std::int64_t y = rows.position(patch / cols.output % rows.output, i);
    if (y < 0 || y >= rows.input) continue;
    for (std::int64_t j = 0, run = 1; j < cols.taps; j += run) {
      const std::int64_t x = cols.position(patch % cols.output, j);
      if (x >= cols.input) break;
      if (x < 0) continue;
      if (cols.dilation == 1) run = std::min(cols.taps - j, cols.input - x);
      const std::int64_t pixel = (image * rows.input + y) * cols.input + x;
      copy_elements(dtype, element_at(images.data(), dtype, pixel * sweep.channels),
                    element_at(out, dtype, (i * cols.taps + j) * sweep.channels),
                    run * sweep.channels);
    }
  }
}

Kernel make_extract_patches(const KernelSetup& setup) {
  const DType dtype = setup.node.inputs[0].dtype();
  if (!contains(kPlainTypes, dtype)) fail_unsupported(dtype);
  return [dtype, grid = PatchGrid(setup.node)](KernelContext& context) {
    const ImageSweep sweep = grid.over(context.input(0).shape());
    Tensor patches = Tensor::zeros(dtype, sweep.output_shape(false));
    const std::int64_t size = sweep.output_channels;
    void* const out = patches.mutable_data();
    context.parallel_for(
        size == 0 ? 0 : patches.size() / size, 20 + 0.5 * static_cast<double>(size),
        [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t i = begin; i < end; ++i)
            copy_patch(sweep, i, context.input(0), element_at(out, dtype, i * size));
        });
    context.set_output(0, std::move(patches));
  };
}

}  // namespace

void add_patch_kernel(Device& device) { device.add("ExtractImagePatches", make_extract_patches); }

}  // namespace headrace::cpu

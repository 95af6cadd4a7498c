#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/gradients/row_adder.h"
#include "ops/gradients/image_gradients.h"

namespace headrace::cpu {
namespace {

/// Adds the margins of one axis to the positions that they mirror, and drops them.
Tensor with_margins_folded(const KernelContext& context, const Tensor& padded, int axis,
                           const Margins& margins, int edge) {
  const std::int64_t before = margins.before[axis];
  const std::int64_t after = margins.after[axis];
  Shape shape = padded.shape();
  const std::int64_t length = shape[axis] -= before + after;
  const std::int64_t width = extent(shape, axis + 1, shape.rank());
  Tensor result(padded.dtype(), shape);
  const RowAdder rows(padded, result);
  const auto fold = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t block = begin; block < end; ++block) {
      const std::int64_t from = block * (before + length + after) + before;
      const std::int64_t to = block * length;
      rows.copy(from * width, to * width, length * width);
      for (std::int64_t i = 0; i < before; ++i)
        rows.add((from - 1 - i) * width, (to + edge + i) * width, width);
      for (std::int64_t i = 0; i < after; ++i)
        rows.add((from + length + i) * width, (to + length - 1 - edge - i) * width, width);
    }
  };
  context.parallel_for(
      extent(shape, 0, axis),
      0.2 * static_cast<double>(length * width) + 10 * static_cast<double>(before + after), fold);
  return result;
}

Kernel make_mirror_pad_gradient(const KernelSetup& setup) {
  return [edge = unmirrored_edge(setup.node)](KernelContext& context) {
    const DType dtype = context.input(0).dtype();
    const Margins margins(context.input(1));
    const Shape shape = unmirrored_shape(context.input(0).shape(), margins, edge);
    if (shape.num_elements() == 0) return context.set_output(0, Tensor(dtype, shape));
    if (!contains(kNumbers | kHalves, dtype)) fail_unsupported(dtype);
    Tensor result = cast(context.input(0), widened(dtype));
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] != result.shape()[axis])
        result = with_margins_folded(context, result, axis, margins, edge);
    }
    context.set_output(0, cast(result, dtype));
  };
}

}  // namespace

void add_mirror_pad_gradient_kernel(Device& device) {
  device.add("MirrorPadGrad", make_mirror_pad_gradient);
}

}  // namespace headrace::cpu

#include "core/fail.h"
#include "ops/array/padding.h"
#include "ops/cpu/base/view_copy.h"
#include "ops/shapes/array_shapes.h"

namespace headrace::cpu {
namespace {

void output_padded(KernelContext& context, const Tensor& value) {
  require_rank(value.shape(), 0, "the padding value");
  const Tensor& input = context.input(0);
  const Margins margins(context.input(1));
  const Shape shape = padded_shape(input.shape(), margins);
  if (shape == input.shape()) return context.set_output(0, input);
  Tensor& output = context.allocate_output(0, input.dtype(), shape);
  const View inside =
      fill_around(context, value, output, View::whole(shape), margins.before, input.shape());
  copy_view(context, input, View::whole(input.shape()), output, inside);
}

Kernel make_zero_pad(const KernelSetup& setup) {
  return [zero = Tensor::zeros(setup.node.outputs[0].dtype, {})](KernelContext& context) {
    output_padded(context, zero);
  };
}

Kernel make_mirror_pad(const KernelSetup& setup) {
  return [edge = unmirrored_edge(setup.node)](KernelContext& context) {
    const Tensor& input = context.input(0);
    const Margins margins(context.input(1));
    const Shape shape = padded_shape(input.shape(), margins);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const std::int64_t most = std::max(margins.before[axis], margins.after[axis]);
      if (most > 0 && most > input.shape()[axis] - edge)
        reject("axis {} of {} is too short to mirror {}", axis, to_string(input.shape()), most);
    }
    Tensor& output = context.allocate_output(0, input.dtype(), shape);
    View done = View::whole(shape);
    for (int axis = 0; axis < shape.rank(); ++axis)
      done = narrowed(done, axis, margins.before[axis], input.shape()[axis]);
    copy_view(context, input, View::whole(input.shape()), output, done);
    // The last axis goes first, so that the others mirror whole rows.
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      const std::int64_t before = margins.before[axis];
      const std::int64_t after = margins.after[axis];
      const std::int64_t end = before + input.shape()[axis];
      done = narrowed(done, axis, -before, shape[axis]);
      copy_view(context, output, narrowed(done, axis, 2 * before - 1 + edge, before, -1), output,
                narrowed(done, axis, 0, before));
      copy_view(context, output, narrowed(done, axis, end - 1 - edge, after, -1), output,
                narrowed(done, axis, end, after));
    }
  };
}

}  // namespace

void add_padding_kernels(Device& device) {
  device.add("Pad", make_zero_pad);
  device.add_simple("PadV2",
                    [](KernelContext& context) { output_padded(context, context.input(2)); });
  device.add("MirrorPad", make_mirror_pad);
}

}  // namespace headrace::cpu

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/array/slice_updates.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/view_copy.h"
#include "ops/cpu/state/variables.h"
#include "ops/runtime/kernel_call.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {
namespace {

Kernel make_strided_slice_update(const KernelSetup& setup) {
  return [slicer = Slicer(setup.node)](KernelContext& context) {
    const SliceAssignment slice(context, slicer, context.input(0).shape());
    copy_view(context, context.input(4), slice.source, output_copy_of_first_input(context),
              slice.target);
  };
}

Kernel make_strided_slice_assign(const KernelSetup& setup) {
  return [slicer = Slicer(setup.node),
          outputs_ref = !setup.node.outputs.empty()](KernelContext& context) {
    const Tensor& value = context.input(4);
    if (is_handle(value.dtype())) fail_unsupported(value.dtype());
    Variable& variable = variable_of(context.input(0), value.dtype());
    if (outputs_ref) context.set_output(0, context.input(0));
    const auto lock = lock_resource(variable.mutex);
    Tensor& whole = initialized_value(variable);
    const SliceAssignment slice(context, slicer, whole.shape());
    // A cancelled run must not leave half of an update behind.
    std::atomic<bool> never = false;
    Cancellation uncancellable(never);
    copy_view(Contexts::under(uncancellable, context), value, slice.source, whole, slice.target);
  };
}

View clamped_block(const Shape& whole, const Shape& block, const Tensor& starts) {
  check_dynamic_block(whole, block, starts.shape());
  View view = View::whole(whole);
  for (int axis = 0; const std::int64_t start : to_dims(starts)) {
    view = narrowed(view, axis, std::clamp<std::int64_t>(start, 0, whole[axis] - block[axis]),
                    block[axis]);
    ++axis;
  }
  return view;
}

void take_dynamic_slice(KernelContext& context) {
  const Tensor& input = context.input(0);
  const Shape block = stated_shape(context.input(2), "the sizes");
  const View source = clamped_block(input.shape(), block, context.input(1));
  copy_view(context, input, source, context.allocate_output(0, input.dtype(), block),
            View::whole(block));
}

void update_dynamic_slice(KernelContext& context) {
  const Tensor& update = context.input(1);
  const View target = clamped_block(context.input(0).shape(), update.shape(), context.input(2));
  copy_view(context, update, View::whole(update.shape()), output_copy_of_first_input(context),
            target);
}

}  // namespace

void add_slice_update_kernels(Device& device) {
  device.add("TensorStridedSliceUpdate", make_strided_slice_update);
  for (const char* op : {"StridedSliceAssign", "ResourceStridedSliceAssign"})
    device.add(op, make_strided_slice_assign);
  device.add_simple("XlaDynamicSlice", take_dynamic_slice);
  device.add_simple("XlaDynamicUpdateSlice", update_dynamic_slice);
}

}  // namespace headrace::cpu

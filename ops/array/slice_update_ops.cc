#include "core/elements.h"
#include "core/fail.h"
#include "ops/array/slice_updates.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

// Ops that replace a slice, and XLA's slices, which move a start to keep them inside.
namespace headrace {
namespace {

OpDef slice_update_op(const char* name, const char* target, const char* result, unsigned traits) {
  const std::string signature =
      fmt::format("{}, begin: Index, end: Index, strides: Index, value: T -> {}", target, result);
  return with_slice_masks(OpDef(name, signature, traits));
}

Shape dynamic_slice_rule(const Node& node) {
  require_rank(node.inputs[2].shape(), 1, "the sizes");
  const Shape& input = node.inputs[0].shape();
  Shape block = listed_shape(node, 2);
  check_dynamic_block(input, block, node.inputs[1].shape());
  return block.merged_with(same_rank(input));
}

Shape dynamic_update_rule(const Node& node) {
  check_dynamic_block(node.inputs[0].shape(), node.inputs[1].shape(), node.inputs[2].shape());
  return node.inputs[0].shape().merged_with(same_rank(node.inputs[1].shape()));
}

}  // namespace

void check_dynamic_block(const Shape& whole, const Shape& block, const Shape& starts) {
  if (!starts.is_compatible_with({whole.has_rank() ? whole.rank() : kUnknownDim})) {
    reject("the starts have shape {}, but must be one number for each axis of {}",
           to_string(starts), to_string(whole));
  }
  if (!whole.has_rank() || !block.has_rank()) return;
  bool fits = whole.rank() == block.rank();
  for (int axis = 0; fits && axis < whole.rank(); ++axis)
    fits = whole[axis] == kUnknownDim || block[axis] <= whole[axis];
  if (!fits) reject("a slice of {} does not fit in {}", to_string(block), to_string(whole));
}

SliceAssignment::SliceAssignment(const KernelContext& context, const Slicer& slicer,
                                 const Shape& whole) {
  for (int i = 1; i <= 3; ++i) require_rank(context.input(i).shape(), 1, "each list of indices");
  const std::array indices{to_dims(context.input(1)), to_dims(context.input(2)),
                           to_dims(context.input(3))};
  target = slicer.view(whole, indices, 0);
  // As in NumPy, the value may have further axes of length 1 in front.
  Shape value = context.input(4).shape();
  while (value.rank() > target.shape.rank() && value[0] == 1) value.erase(0);
  if (Shape both;
      !succeeds([&] { both = broadcast_shape(value, target.shape); }) || both != target.shape) {
    reject("a value of shape {} cannot be broadcast to a slice of shape {}",
           to_string(context.input(4).shape()), to_string(target.shape));
  }
  source = {target.shape, View::whole(value).broadcast_strides(target.shape.rank())};
}

void add_slice_update_ops(OpRegistry& ops) {
  ops.add(slice_update_op("TensorStridedSliceUpdate", "input: T", "output: T", 0)
              .shape(first_input_shape));
  ops.add(slice_update_op("StridedSliceAssign", "ref: &T", "output_ref: &T", kStateful));
  ops.add(slice_update_op("ResourceStridedSliceAssign", "ref: resource", "", kStateful));
  ops.add(OpDef("XlaDynamicSlice",
                "input: T, start_indices: Tindices, size_indices: Tindices -> output: T")
              .shape(dynamic_slice_rule));
  ops.add(OpDef("XlaDynamicUpdateSlice", "input: T, update: T, indices: Tindices -> output: T")
              .shape(dynamic_update_rule));
}

}  // namespace headrace

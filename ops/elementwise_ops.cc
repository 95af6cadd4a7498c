#include "ops/array_shapes.h"
#include "ops/elementwise.h"
#include "ops/schemas.h"

namespace headrace {
namespace {

Shape broadcast_inputs(const Node& node) {
  Shape shape;
  for (const Value& input : node.inputs) shape = broadcast_shape(shape, input.shape());
  return shape;
}

Shape merged_inputs(const Node& node, int first) {
  Shape shape = Shape::unknown();
  for (const Value& input : std::span(node.inputs).subspan(first)) {
    shape = shape.merged_with(input.shape());
  }
  return shape;
}

bool always_broadcasts(const Node& node) {
  const auto count_if = [&](auto test) { return std::ranges::count_if(node.inputs, test); };
  if (count_if([](const Value& input) { return !input.shape().is_scalar(); }) <= 1) return true;
  if (count_if([](const Value& input) { return !input.shape().is_fully_known(); }) > 0)
    return false;
  // Inference leaves the output unknown where it has found a mismatch.
  return node.outputs[0].shape.is_fully_known();
}

bool never_divides_by_zero(const Node& node) {
  const Value divisor = node.inputs[1];
  if (!contains(kInts, divisor.dtype())) return true;
  if (!divisor.constant()) return false;
  const Tensor nonzero = cast(*divisor.constant(), DType::kBool);
  return std::ranges::all_of(nonzero.values<bool>(), std::identity());
}

void add_elementwise_op(OpRegistry& ops, const ElementwiseOp& op) {
  ops.add(OpDef(op.name, op.signature, kElementwise)
              .shape(broadcast_inputs)
              .cost([op](const Node& node) {
                return op.ns_per_float * static_cast<double>(node.outputs[0].shape.num_elements());
              })
              .cannot_fail_if([op](const Node& node) {
                return always_broadcasts(node) && (!op.divides || never_divides_by_zero(node));
              }));
}

}  // namespace

void add_elementwise_ops(OpRegistry& ops) {
  lane::for_each_elementwise_op([&](const ElementwiseOp& op, auto /*types*/, auto /*function*/) {
    add_elementwise_op(ops, op);
  });
  ops.add(OpDef("Cast", "x: SrcT -> y: DstT", kElementwise)
              .attr("Truncate", false)
              .shape(first_input_shape)
              .cannot_fail_if(always));
  // These two do not broadcast.
  ops.add(OpDef("AddN", "inputs: N*T -> sum: T").shape([](const Node& node) {
    return merged_inputs(node, 0);
  }));
  ops.add(OpDef("Select", "condition: bool, t: T, e: T -> output: T").shape([](const Node& node) {
    return merged_inputs(node, 1);
  }));
}

}  // namespace headrace

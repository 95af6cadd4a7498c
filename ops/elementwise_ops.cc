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
  return count_if([](const Value& input) { return !input.shape().is_fully_known(); }) == 0 &&
         succeeds([&] { broadcast_inputs(node); });
}

Shape elementwise_shape(const Node& node) {
  return result_on_mismatch(node).has_value() && !always_broadcasts(node) ? Shape::unknown()
                                                                          : broadcast_inputs(node);
}

bool always_obeys(IntegerRule rule, const Value& operand) {
  return rule == IntegerRule::kAny || !contains(kInts, operand.dtype()) ||
         (operand.constant() && succeeds([&] { check_operand(rule, *operand.constant()); }));
}

void add_elementwise_op(OpRegistry& ops, const ElementwiseOp& op) {
  ops.add(OpDef(op.name, op.signature, kElementwise)
              .shape(elementwise_shape)
              .cost([op](const Node& node) {
                return op.ns_per_float * static_cast<double>(node.outputs[0].shape.num_elements());
              })
              .cannot_fail_if([op](const Node& node) {
                return always_broadcasts(node) && always_obeys(op.rule, node.inputs.back());
              }));
}

}  // namespace

void check_operand(IntegerRule rule, const Tensor& operand) {
  dispatch(kInts, operand.dtype(), [&]<class T>() {
    for (const T value : operand.values<T>()) {
      if (rule == IntegerRule::kNonZero && value == 0) reject("integer division by zero");
      if (rule == IntegerRule::kNonNegative && lane::is_negative(value))
        reject("an integer cannot be raised to the power {}", value);
    }
  });
}

std::optional<bool> result_on_mismatch(const Node& node) {
  constexpr std::string_view kAttr = "incompatible_shape_error";
  if (!node.attrs.contains(kAttr) || node.attr<bool>(kAttr)) return std::nullopt;
  if (node.op == "Equal" || node.op == "NotEqual") return node.op == "NotEqual";
  return std::nullopt;
}

void add_elementwise_ops(OpRegistry& ops) {
  lane::for_each_elementwise_op(
      [&](const ElementwiseOp& op, auto... /*formulas*/) { add_elementwise_op(ops, op); });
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

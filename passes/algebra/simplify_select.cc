

#include "passes/algebra/simplify.h"

namespace headrace {
namespace {

/// Whether the select is sure to succeed, with the shape of `kept`.
bool has_shape_of(const Node& select, const Value& kept, const Value& other) {
  const Shape& condition = select.inputs[0].shape();
  const Shape& shape = kept.shape();
  if (select.op == "SelectV2")
    return broadcasts_into(condition, shape) &&
           (other == kept || broadcasts_into(other.shape(), shape));
  const auto is_same = [&](const Shape& given) { return shape.is_fully_known() && given == shape; };
  return (condition.is_scalar() || is_same(condition)) && (other == kept || is_same(other.shape()));
}

}  // namespace

Match simplify_select(const Node& node, Simplifier& simplifier) {
  if (!is_any_of(node, {"Select", "SelectV2"})) return {};
  const Value& condition = node.inputs[0];
  const auto choice = uniform_value(condition);
  if (!choice && node.inputs[1] != node.inputs[2]) return {};
  const Value& kept = node.inputs[choice == 0 ? 2 : 1];
  const Value& other = node.inputs[choice == 0 ? 1 : 2];
  if (!has_shape_of(node, kept, other)) return Decline{"the other operands' shapes may matter"};
  for (const Value& dropped : {condition, other}) {
    if (dropped != kept && !dropped.constant() && !simplifier.is_droppable(*dropped.node))
      return Decline{"the operand that would go may fail or have an effect"};
  }
  return kept;
}

}  // namespace headrace

#include <array>

#include <headrace/dtype_sets.h>

#include "passes/algebra/simplify.h"

// Comparisons, connectives and selects.
namespace headrace {
namespace {

const char* opposite_comparison(const std::string& op) {
  constexpr std::array<std::array<const char*, 2>, 3> kOpposites = {
      {{"Equal", "NotEqual"}, {"Less", "GreaterEqual"}, {"Greater", "LessEqual"}}};
  for (const auto& [one, other] : kOpposites) {
    if (op == one) return other;
    if (op == other) return one;
  }
  return nullptr;
}

Match invert_comparison(const Node& comparison, Simplifier& simplifier) {
  const char* opposite = opposite_comparison(comparison.op);
  if (!opposite) return {};
  if (!is_any_of(comparison, {"Equal", "NotEqual"}) &&
      !contains(kInts, comparison.inputs[0].dtype()))
    return Decline{"a comparison and its opposite are both false for NaN"};
  if (!simplifier.has_one_use(comparison.output())) return Decline{"the comparison has other uses"};
  return simplifier.rewriter.add(opposite, comparison.inputs, comparison.attrs);
}

Match simplify_connective(const Value& x, const Value& y, double neutral) {
  if (x == y) return x;
  if (uniform_value(y) == neutral) return without_constant(x, y);
  if (uniform_value(x) == neutral) return without_constant(y, x);
  return {};
}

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

Match simplify_select(const Node& node, Simplifier& simplifier) {
  const Value& condition = node.inputs[0];
  const auto choice = uniform_value(condition);
  if (choice || node.inputs[1] == node.inputs[2]) {
    const Value& kept = node.inputs[choice == 0 ? 2 : 1];
    const Value& other = node.inputs[choice == 0 ? 1 : 2];
    if (!has_shape_of(node, kept, other)) return Decline{"the other operands' shapes may matter"};
    for (const Value& dropped : {condition, other}) {
      if (dropped != kept && !dropped.constant() && !simplifier.is_droppable(*dropped.node))
        return Decline{"the operand that would go may fail or have an effect"};
    }
    return kept;
  }
  if (condition.node->op != "LogicalNot") return {};
  return simplifier.rewriter.add(node.op,
                                 {condition.node->inputs[0], node.inputs[2], node.inputs[1]});
}

}  // namespace

Match simplify_logic(const Node& node, Simplifier& simplifier) {
  if (node.op == "LogicalNot") return invert_comparison(*node.inputs[0].node, simplifier);
  if (node.op == "LogicalAnd") return simplify_connective(node.inputs[0], node.inputs[1], 1);
  if (node.op == "LogicalOr") return simplify_connective(node.inputs[0], node.inputs[1], 0);
  if (is_any_of(node, {"Select", "SelectV2"})) return simplify_select(node, simplifier);
  return {};
}

}  // namespace headrace

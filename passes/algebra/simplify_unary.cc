#include <headrace/dtype_sets.h>

#include "passes/algebra/simplify.h"

// One unary op on the result of another.
namespace headrace {
namespace {

bool gives_whole_numbers(const Node& node) {
  return is_any_of(node, {"Floor", "Ceil", "Rint", "Round"});
}

}  // namespace

Match simplify_unary(const Node& node, Simplifier& simplifier) {
  if (node.inputs.size() != 1) return {};
  const Node& inner = *node.inputs[0].node;
  if (inner.inputs.size() != 1 || !inner.has(kElementwise) || !simplifier.cannot_fail(inner))
    return {};
  if (node.op == inner.op) {
    if (is_any_of(node, {"Neg", "LogicalNot", "Conj"})) return inner.inputs[0];
    // The sign of a complex number is rounded, so its magnitude need not be 1.
    if (is_any_of(node, {"Abs", "Sign", "Relu", "Relu6"}) &&
        !contains(kComplexes, node.outputs[0].dtype))
      return inner.output();
    if (node.op == "Reciprocal") return Decline{"each reciprocal rounds"};
  }
  if (gives_whole_numbers(node) && gives_whole_numbers(inner)) return inner.output();
  if (is_any_of(node, {"Abs", "Square"}) && is_any_of(inner, {"Neg", "Abs"}) &&
      !contains(kComplexes, inner.inputs[0].dtype()))
    return simplifier.rewriter.add(node.op, inner.inputs);
  return {};
}

}  // namespace headrace

#include <cmath>

#include <headrace/dtype_sets.h>

#include "passes/algebra/simplify.h"

// Neutral operands, signs and divisors. Complex numbers have no neutral factor, since
// (inf + 0i) * (1 + 0i) holds a NaN, and `uniform_value` does not see them.
namespace headrace {
namespace {

bool is_integer(const Value& value) { return contains(kInts, value.dtype()); }

/// `x + zero` or, if `is_subtracted`, `x - zero`. Only one of the two zeros leaves -0 as it is.
Match without_zero(const Value& x, const Value& zero, bool is_subtracted) {
  const auto value = uniform_value(zero);
  if (value != 0) return {};
  if (!is_integer(x) && std::signbit(*value) == is_subtracted)
    return Decline{"this zero turns -0 into +0"};
  return without_constant(x, zero);
}

/// What a Neg negates, if it may be skipped.
std::optional<Value> negated(const Value& value, Simplifier& simplifier) {
  if (value.node->op != "Neg" || !simplifier.cannot_fail(*value.node)) return std::nullopt;
  return value.node->inputs[0];
}

Match simplify_sum(const Value& x, const Value& y, Simplifier& simplifier) {
  if (uniform_value(y) == 0) return without_zero(x, y, false);
  if (uniform_value(x) == 0) return without_zero(y, x, false);
  if (const auto term = negated(y, simplifier)) return simplifier.rewriter.add("Sub", {x, *term});
  if (const auto term = negated(x, simplifier)) return simplifier.rewriter.add("Sub", {y, *term});
  return {};
}

Match simplify_difference(const Value& x, const Value& y, Simplifier& simplifier) {
  if (const auto term = negated(y, simplifier)) return simplifier.rewriter.add("AddV2", {x, *term});
  return without_zero(x, y, true);
}

Match simplify_product(const Value& x, const Value& y, Simplifier& simplifier) {
  if (uniform_value(y) == 1) return without_constant(x, y);
  if (uniform_value(x) == 1) return without_constant(y, x);
  if (!is_integer(x) && (uniform_value(x) == 0 || uniform_value(y) == 0))
    return Decline{"a product with zero may be -0 or NaN"};
  const auto left = negated(x, simplifier);
  const auto right = negated(y, simplifier);
  if (left && right && !contains(kComplexes, x.dtype()))
    return simplifier.rewriter.add("Mul", {*left, *right});
  return {};
}

/// The reciprocals, if each is exact: then multiplying rounds the same number as dividing does.
std::optional<Tensor> exact_reciprocals(const Tensor& divisors) {
  Tensor wide = cast(divisors, DType::kFloat64);
  for (double& value : wide.mutable_values<double>()) {
    int exponent = 0;
    if (std::abs(std::frexp(value, &exponent)) != 0.5 || std::isinf(1 / value)) return std::nullopt;
    value = 1 / value;
  }
  Tensor reciprocals = cast(wide, divisors.dtype());
  if (cast(reciprocals, DType::kFloat64) != wide) return std::nullopt;
  return reciprocals;
}

Match simplify_quotient(const Value& x, const Value& y, Rewriter& rewriter) {
  if (uniform_value(y) == 1) return without_constant(x, y);
  if (!y.constant() || !contains(kFloats | kHalves, y.dtype())) return {};
  const auto reciprocals = exact_reciprocals(*y.constant());
  if (!reciprocals) return Decline{"the divisor has no exact reciprocal"};
  return rewriter.add("Mul", {x, rewriter.constant(*reciprocals)});
}

}  // namespace

Match simplify_arithmetic(const Node& node, Simplifier& simplifier) {
  if (node.op == "AddN" && node.inputs.size() == 1) return node.inputs[0];
  if (node.inputs.size() != 2) return {};
  const Value& x = node.inputs[0];
  const Value& y = node.inputs[1];
  if (is_addition(node)) return simplify_sum(x, y, simplifier);
  if (node.op == "Sub") return simplify_difference(x, y, simplifier);
  if (node.op == "Mul") return simplify_product(x, y, simplifier);
  if (is_division(node)) return simplify_quotient(x, y, simplifier.rewriter);
  if (is_any_of(node, {"FloorDiv", "Pow"}) && is_integer(x) && uniform_value(y) == 1)
    return without_constant(x, y);
  if (is_any_of(node, {"Maximum", "Minimum"}) && x == y) return x;
  return {};
}

}  // namespace headrace

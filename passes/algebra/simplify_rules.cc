#include <cctype>
#include <cmath>

#include <headrace/dtype_sets.h>
#include <headrace/rule.h>

#include "passes/algebra/simplify.h"

// The algebra of `simplify`. A literal matches no complex constant, which is as it should be:
// (inf + 0i) * (1 + 0i) holds a NaN.
namespace headrace {
namespace {

template <class... Ts>
std::vector<DType> listed(TypeList<Ts...> /*types*/) {
  return {kDTypeOf<Ts>...};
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

Rule division_by_power_of_two(const Term& x, const Term& y) {
  const auto multiply = [x, y](const Bindings& match, Rewriter& rewriter) -> Match {
    if (!match[y].constant()) return Decline{"the divisor is not constant"};
    const auto reciprocals = exact_reciprocals(*match[y].constant());
    if (!reciprocals) return Decline{"the divisor has no exact reciprocal"};
    return rewriter.add("Mul", {match[x], rewriter.constant(*reciprocals)});
  };
  return {.name = "div_power_of_two",
          .before = {x / y},
          .dtypes = listed(kFloats | kHalves),
          .build = multiply};
}

/// Rounding a whole number, in any way, leaves it as it is.
void add_rounding_rules(std::vector<Rule>& rules, const Term& x) {
  const auto lowered = [](std::string op) {
    op[0] = static_cast<char>(std::tolower(op[0]));
    return op;
  };
  for (const char* first : {"Floor", "Ceil", "Rint", "Round"}) {
    const Term whole = Term::op(first, {x});
    for (const char* second : {"Floor", "Ceil", "Rint", "Round"})
      rules.push_back(
          {lowered(second) + "_" + lowered(first), {Term::op(second, {whole})}, {whole}});
  }
}

std::vector<Rule> algebraic_rules() {
  const Term x = Term::variable("x");
  const Term y = Term::variable("y");
  const Term c = Term::variable("c");
  const auto op = [](const char* name, const auto&... operands) {
    return Term::op(name, {operands...});
  };
  const auto ints = listed(kInts);
  // A Neg or an Abs of any other dtype is an error, which must stay.
  const auto signed_reals = listed(kFloats | kHalves | kSignedInts);
  const auto negatable = listed(kFloats | kHalves | kSignedInts | kComplexes);
  const auto once_is_enough = [&](const char* name, const char* unary,
                                  std::vector<DType> dtypes = {}) {
    const Term once = op(unary, x);
    return Rule{name, {op(unary, once)}, {once}, std::move(dtypes)};
  };
  const auto opposite = [&](const char* name, const char* test, const char* other,
                            std::vector<DType> dtypes = {}, const Attrs& attrs = {}) {
    Rule rule{name,
              {op("LogicalNot", Term::op(test, {x, y}, attrs))},
              {Term::op(other, {x, y}, attrs)},
              std::move(dtypes)};
    rule.reason = "a comparison and its opposite are both false for NaN";
    rule.needs_sole_use = true;
    return rule;
  };
  const Attrs lenient = {{"incompatible_shape_error", false}};  // as TensorFlow writes `==`
  // clang-format off
  std::vector<Rule> rules = {
      {"add_zero", {x + -0.0}, {x}},
      {"sub_zero", {x - 0.0}, {x}},
      {"mul_one", {x * 1}, {x}},
      {"div_one", {op("Div", x, 1)}, {x}},
      {"floor_div_one", {op("FloorDiv", x, 1)}, {x}, ints},
      {"pow_one", {op("Pow", x, 1)}, {x}, ints},
      division_by_power_of_two(x, y),
      {"add_n_of_one", {op("AddN", x)}, {x}},

      {"add_neg", {x + -y}, {x - y}, negatable},
      {"sub_neg", {x - -y}, {x + y}, negatable},
      {"neg_mul_neg", {-x * -y}, {x * y}, signed_reals},
      {"neg_neg", {-(-x)}, {x}, negatable},
      once_is_enough("abs_abs", "Abs", signed_reals),
      {"abs_neg", {op("Abs", -x)}, {op("Abs", x)}, signed_reals},
      {"square_neg", {op("Square", -x)}, {op("Square", x)}, signed_reals},
      {"square_abs", {op("Square", op("Abs", x))}, {op("Square", x)}, signed_reals},

      {"conj_conj", {op("Conj", op("Conj", x))}, {x}},
      once_is_enough("sign_sign", "Sign", signed_reals),
      once_is_enough("relu_relu", "Relu"),
      once_is_enough("relu6_relu6", "Relu6"),
      {"max_self", {op("Maximum", x, x)}, {x}},
      {"min_self", {op("Minimum", x, x)}, {x}},

      {"not_not", {op("LogicalNot", op("LogicalNot", x))}, {x}},
      {"and_self", {op("LogicalAnd", x, x)}, {x}},
      {"or_self", {op("LogicalOr", x, x)}, {x}},
      {"and_true", {op("LogicalAnd", x, true)}, {x}},
      {"or_false", {op("LogicalOr", x, false)}, {x}},
      opposite("not_equal", "Equal", "NotEqual"),
      opposite("not_not_equal", "NotEqual", "Equal"),
      opposite("not_lenient_equal", "Equal", "NotEqual", {}, lenient),
      opposite("not_lenient_not_equal", "NotEqual", "Equal", {}, lenient),
      opposite("not_less", "Less", "GreaterEqual", ints),
      opposite("not_less_equal", "LessEqual", "Greater", ints),
      opposite("not_greater", "Greater", "LessEqual", ints),
      opposite("not_greater_equal", "GreaterEqual", "Less", ints),
      {"select_not", {op("Select", op("LogicalNot", c), x, y)}, {op("Select", c, y, x)}},
      {"select_v2_not", {op("SelectV2", op("LogicalNot", c), x, y)}, {op("SelectV2", c, y, x)}},
  };
  // clang-format on
  add_rounding_rules(rules, x);
  return rules;
}

}  // namespace

std::shared_ptr<const RuleSet> simplify_rules() {
  // Never destroyed, like the registry that holds the pass.
  static const auto& rules =
      *new std::shared_ptr(std::make_shared<const RuleSet>(algebraic_rules()));
  return rules;
}

}  // namespace headrace

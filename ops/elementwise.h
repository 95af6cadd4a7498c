#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <headrace/node.h>

#include "core/dispatch.h"
#include "ops/lane_math.h"

namespace headrace {

/// What an op asks of its second operand, where that is an integer.
enum class IntegerRule : std::uint8_t { kAny, kNonZero, kNonNegative };

/// Throws unless the operand obeys the rule.
void check_operand(IntegerRule rule, const Tensor& operand);

/// For `Equal` and `NotEqual` as `==` and `!=` write them: the scalar result where shapes do not
/// broadcast. For other nodes that is an error.
std::optional<bool> result_on_mismatch(const Node& node);

struct ElementwiseOp {
  const char* name;
  const char* signature;
  double ns_per_float = 0.15;  // in cache, on one core
  IntegerRule rule = IntegerRule::kAny;
};

/// A function of the C maths library, by its name there.
struct LibraryFunction {
  std::string_view name;
};

namespace lane {

/// The one definition of each elementwise op: calls `define(op, types, function)` for each, with
/// a further `types, function` where other dtypes need another formula.
/// An op on float also takes float16 and bfloat16, computing in float and rounding the result.
template <class Define>
void for_each_elementwise_op(const Define& define) {
  constexpr const char* kUnary = "x: T -> y: T";
  constexpr const char* kBinary = "x: T, y: T -> z: T";
  constexpr const char* kTest = "x: T -> y: bool";
  constexpr const char* kComparison = "x: T, y: T -> z: bool";
  constexpr const char* kLogic = "x: bool, y: bool -> z: bool";
  constexpr const char* kActivation = "features: T -> activations: T";
  constexpr const char* kActivationGrad = "gradients: T, features: T -> backprops: T";
  constexpr const char* kOutputGrad = "y: T, dy: T -> z: T";
  constexpr auto kSigned = kFloats | kSignedInts;
  constexpr auto kFields = kFloats | kComplexes;

  // clang-format off
  const auto add = []<class V>(const V& x, const V& y) { return x + y; };
  define({"Add", kBinary}, kNumbers | kStrings, add);
  define({"AddV2", kBinary}, kNumbers | kStrings, add);
  define({"Sub", kBinary}, kNumbers, []<class V>(V x, V y) { return x - y; });
  define({"Mul", kBinary}, kNumbers, []<class V>(V x, V y) { return x * y; });
  const auto quotient = []<class V>(V x, V y) { return divide(x, y); };
  define({"Div", kBinary, 0.4, IntegerRule::kNonZero}, kNumbers, quotient);
  define({"RealDiv", kBinary, 0.4, IntegerRule::kNonZero}, kNumbers, quotient);
  define({"FloorDiv", kBinary, 2, IntegerRule::kNonZero}, kReals, []<class V>(V x, V y) {
    if constexpr (std::is_integral_v<V>) return divide(x, y) - V(rounded_up(remainder(x, y), y));
    else return floor(x / y);
  });
  define({"FloorMod", kBinary, 5, IntegerRule::kNonZero}, kReals, []<class V>(V x, V y) {
    const V rest = lane::remainder(x, y);
    return select(rounded_up(rest, y), rest + y, rest);
  });
  define({"Maximum", kBinary}, kReals, []<class V>(V x, V y) { return max(x, y); });
  define({"Minimum", kBinary}, kReals, []<class V>(V x, V y) { return min(x, y); });
  define({"SquaredDifference", kBinary}, kSigned, []<class V>(V x, V y) { return (x - y) * (x - y); });
  define({"Pow", kBinary, 6, IntegerRule::kNonNegative}, kFloats, LibraryFunction{"pow"},
         kSignedInts, []<class V>(V x, V y) { return integer_power(x, y); });

  define({"Neg", kUnary}, kSigned | kComplexes, []<class V>(V x) { return -x; });
  define({"Abs", kUnary}, kSigned, []<class V>(V x) { return abs(x); });
  define({"Sign", kUnary}, kSigned, []<class V>(V x) { return select(is_nan(x), x, V((V(0) < x) - (x < V(0)))); });
  define({"Square", kUnary}, kNumbers, []<class V>(V x) { return x * x; });
  define({"Reciprocal", kUnary, 0.4}, kFields, []<class V>(V x) { return V(1) / x; });
  define({"Sqrt", kUnary, 0.6}, kFloats, []<class V>(V x) { return sqrt(x); });
  define({"Rsqrt", kUnary, 1}, kFloats, []<class V>(V x) { return V(1) / sqrt(x); });
  define({"Floor", kUnary}, kFloats, []<class V>(V x) { return floor(x); });
  define({"Ceil", kUnary}, kFloats, []<class V>(V x) { return ceil(x); });
  const auto nearest_even = []<class V>(V x) { return rint(x); };
  define({"Rint", kUnary}, kFloats, nearest_even);
  define({"Round", kUnary}, kFloats, nearest_even);
  define({"Conj", "input: T -> output: T"}, kComplexes, []<class V>(V x) { return conj(x); });

  define({"Exp", kUnary, 0.6}, kFloats, []<class V>(V x) { return lane::exp(x); });
  define({"Tanh", kUnary, 0.8}, kFloats, []<class V>(V x) { return lane::tanh(x); });
  define({"Sigmoid", kUnary, 0.8}, kFloats, []<class V>(V x) { return sigmoid(x); });
  define({"Log", kUnary, 2}, kFloats, LibraryFunction{"log"});
  define({"Log1p", kUnary, 2}, kFloats, LibraryFunction{"log1p"});
  define({"Expm1", kUnary, 2}, kFloats, LibraryFunction{"expm1"});
  define({"Sin", kUnary, 2}, kFloats, LibraryFunction{"sin"});
  define({"Cos", kUnary, 2}, kFloats, LibraryFunction{"cos"});
  define({"Tan", kUnary, 3}, kFloats, LibraryFunction{"tan"});
  define({"Erf", kUnary, 4}, kFloats, LibraryFunction{"erf"});

  define({"Relu", kActivation}, kReals, []<class V>(V x) { return select(is_negative(x), V(0), x); });
  define({"Relu6", kActivation}, kReals, []<class V>(V x) { return lane::clamp(x, V(0), V(6)); });
  define({"ReluGrad", kActivationGrad}, kFloats, []<class V>(V dy, V x) { return dy * V(V(0) < x); });
  define({"SigmoidGrad", kOutputGrad}, kFloats, []<class V>(V y, V dy) { return dy * y * (V(1) - y); });
  define({"TanhGrad", kOutputGrad}, kFloats, []<class V>(V y, V dy) { return dy * (V(1) - y * y); });

  define({"Less", kComparison}, kReals, []<class V>(V x, V y) { return x < y; });
  define({"LessEqual", kComparison}, kReals, []<class V>(V x, V y) { return x <= y; });
  define({"Greater", kComparison}, kReals, []<class V>(V x, V y) { return x > y; });
  define({"GreaterEqual", kComparison}, kReals, []<class V>(V x, V y) { return x >= y; });
  define({"Equal", kComparison}, kNumbers | kBools | kStrings, []<class V>(const V& x, const V& y) { return x == y; });
  define({"NotEqual", kComparison}, kNumbers | kBools | kStrings, []<class V>(const V& x, const V& y) { return x != y; });
  define({"IsNan", kTest}, kFloats, []<class V>(V x) { return is_nan(x); });
  define({"IsInf", kTest}, kFloats, []<class V>(V x) { return abs(x) == V(INFINITY); });
  define({"IsFinite", kTest}, kFloats, []<class V>(V x) { return abs(x) < V(INFINITY); });
  define({"LogicalAnd", kLogic}, kBools, []<class V>(V x, V y) { return x & y; });
  define({"LogicalOr", kLogic}, kBools, []<class V>(V x, V y) { return x | y; });
  define({"LogicalNot", "x: bool -> y: bool"}, kBools, []<class V>(V x) { return !x; });
  define({"SelectV2", "condition: bool, t: T, e: T -> output: T"}, kNumbers | kBools | kStrings,
         []<class V>(auto condition, const V& t, const V& e) { return select(condition, t, e); });
  // clang-format on
}

}  // namespace lane
}  // namespace headrace

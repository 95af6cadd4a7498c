#pragma once

#include "core/dispatch.h"
#include "ops/elementwise/elementwise_op.h"
#include "ops/elementwise/lane_functions.h"

namespace headrace::lane {

inline constexpr double kSeluScale = 1.0507009873554805;
inline constexpr double kSeluFloor = 1.7580993408473768;  // the scale times alpha

/// The one definition of each elementwise op: calls `define(op, types, formula)` for each, with
/// a further `types, formula` where other dtypes need another.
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
  constexpr auto kNonZero = IntegerRule::kNonZero;
  using enum Sensitivity;
  const auto smooth = [](ElementwiseOp op) { return sensitive(kSmooth, kSmooth, op); };
  const auto stepped = [](ElementwiseOp op) { return sensitive(kStep, kStep, op); };
  const auto gated = [](ElementwiseOp op) { return sensitive(kSmooth, kStep, op); };
  const auto edged = [](ElementwiseOp op) { return sensitive(kEdge, kEdge, op); };
  const auto edged_in_first = [](ElementwiseOp op) { return sensitive(kEdge, kSmooth, op); };
  const auto edged_in_second = [](ElementwiseOp op) { return sensitive(kSmooth, kEdge, op); };
  // clang-format off
  const Common add{[]<class V>(const V& x, const V& y) { return x + y; }};
  define(commutative({"Add", kBinary}), kNumbers | kStrings, add);
  define(commutative({"AddV2", kBinary}), kNumbers | kStrings, add);
  define({"Sub", kBinary}, kNumbers, Common{[]<class V>(V x, V y) { return x - y; }});
  define(commutative({"Mul", kBinary}), kNumbers, Common{[]<class V>(V x, V y) { return multiply(x, y); }});
  const Common quotient{[]<class V>(V x, V y) { return divide(x, y); }};
  define(edged_in_second({"Div", kBinary, 0.4, kNonZero}), kNumbers, quotient);
  define(edged_in_second({"RealDiv", kBinary, 0.4, kNonZero}), kNumbers, quotient);
  define(stepped({"TruncateDiv", kBinary, 2, kNonZero}), kInts, quotient, kFloats, []<class V>(V x, V y) { return trunc(x / y); });
  define(stepped({"FloorDiv", kBinary, 2, kNonZero}), kFloats, []<class V>(V x, V y) { return floor(x / y); },
         kInts, []<class V>(V x, V y) { return divide(x, y) - V(rounded_up(lane::remainder(x, y), y)); });
  const auto truncated_rest = []<class V>(V x, V y) { return lane::remainder(x, y); };
  define(stepped({"Mod", kBinary, 5, kNonZero}), kReals, truncated_rest);
  define(stepped({"TruncateMod", kBinary, 5, kNonZero}), kReals, truncated_rest);
  define(stepped({"FloorMod", kBinary, 5, kNonZero}), kReals, []<class V>(V x, V y) {
    const V rest = lane::remainder(x, y);
    return select(rounded_up(rest, y), rest + y, rest);
  });
  define(edged_in_second({"DivNoNan", kBinary, 0.4}), kFields, []<class V>(V x, V y) { return select(y == V(0), V(0), x / y); });
  define({"MulNoNan", kBinary}, kFields, []<class V>(V x, V y) { return select(y == V(0), V(0), multiply(x, y)); });
  define(edged_in_second({"Xdivy", kBinary, 0.4}), kFields, []<class V>(V x, V y) { return select(x == V(0), x, x / y); });
  define({"Maximum", kBinary}, kReals, Common{[]<class V>(V x, V y) { return max(x, y); }});
  define({"Minimum", kBinary}, kReals, Common{[]<class V>(V x, V y) { return min(x, y); }});
  define({"ClipByValue", "t: T, clip_value_min: T, clip_value_max: T -> output: T"}, kReals,
         []<class V>(V x, V low, V high) { return at_least(low, at_most(high, x)); });
  define(commutative({"SquaredDifference", kBinary}), kSigned, Common{[]<class V>(V x, V y) { return (x - y) * (x - y); }});
  define(edged({"Pow", kBinary, 6, IntegerRule::kNonNegative}), kFloats, LibraryFunction{"pow"},
         kSignedInts, []<class V>(V x, V y) { return integer_power(x, y); });
  // Ours, for passes that may round differently.
  define({"_MulAdd", "a: T, b: T, c: T -> z: T"}, kFloats, []<class V>(V a, V b, V c) { return fma(a, b, c); });

  define({"Neg", kUnary}, kSigned | kComplexes, []<class V>(V x) { return -x; });
  define({"Abs", kUnary}, kSigned, []<class V>(V x) { return abs(x); });
  define(stepped({"Sign", kUnary}), kSigned, []<class V>(V x) { return select(is_nan(x), x, V(V(V(0) < x) - V(x < V(0)))); });
  define({"Square", kUnary}, kNumbers, []<class V>(V x) { return multiply(x, x); });
  const auto reciprocal = []<class V>(V x) { return V(1) / x; };
  define(edged({"Reciprocal", kUnary, 0.4}), kFields, reciprocal);
  define(edged({"Inv", kUnary, 0.4}), kFields, reciprocal);
  define(edged({"Sqrt", kUnary, 0.6}), kFloats, []<class V>(V x) { return sqrt(x); });
  define(edged({"Rsqrt", kUnary, 1}), kFloats, []<class V>(V x) { return V(1) / sqrt(x); });
  define(stepped({"Floor", kUnary}), kFloats, []<class V>(V x) { return floor(x); });
  define(stepped({"Ceil", kUnary}), kFloats, []<class V>(V x) { return ceil(x); });
  const auto nearest_even = []<class V>(V x) { return rint(x); };
  define(stepped({"Rint", kUnary}), kFloats, nearest_even);
  define(stepped({"Round", kUnary}), kFloats, nearest_even);
  define({"Conj", "input: T -> output: T"}, kComplexes, []<class V>(V x) { return conj(x); });

  define(edged({"Exp", kUnary, 0.5}), kFloats, []<class V>(V x) { return lane::exp(x); });
  define(edged({"Expm1", kUnary, 0.5}), kFloats, []<class V>(V x) { return lane::expm1(x); });
  define(edged({"Log", kUnary, 0.8}), kFloats, []<class V>(V x) { return lane::log(x); });
  define(edged({"Log1p", kUnary, 1}), kFloats, []<class V>(V x) { return lane::log1p(x); });
  define(edged_in_second({"Xlogy", kBinary, 0.8}), kFloats, []<class V>(V x, V y) { return select(x == V(0), x, x * lane::log(y)); });
  define(edged_in_second({"Xlog1py", kBinary, 1}), kFloats, []<class V>(V x, V y) { return select(x == V(0), x, x * lane::log1p(y)); });
  define(edged({"Sinh", kUnary, 0.8}), kFloats, []<class V>(V x) { return lane::sinh(x); });
  define(edged({"Cosh", kUnary, 0.8}), kFloats, []<class V>(V x) { return lane::cosh(x); });
  define({"Tanh", kUnary, 0.6}, kFloats, []<class V>(V x) { return lane::tanh(x); });
  define({"Asinh", kUnary, 2}, kFloats, []<class V>(V x) { return lane::asinh(x); });
  define(edged({"Acosh", kUnary, 2}), kFloats, []<class V>(V x) { return lane::acosh(x); });
  define(edged({"Atanh", kUnary, 2}), kFloats, []<class V>(V x) { return lane::atanh(x); });
  define({"Sin", kUnary, 2}, kFloats, LibraryFunction{"sin"});
  define({"Cos", kUnary, 2}, kFloats, LibraryFunction{"cos"});
  define({"Tan", kUnary, 3}, kFloats, LibraryFunction{"tan"});
  define(edged({"Asin", kUnary, 2}), kFloats, LibraryFunction{"asin"});
  define(edged({"Acos", kUnary, 2}), kFloats, LibraryFunction{"acos"});
  define({"Atan", kUnary, 3}, kFloats, LibraryFunction{"atan"});
  define(edged({"Atan2", "y: T, x: T -> z: T", 3}), kFloats, LibraryFunction{"atan2"});
  define({"Erf", kUnary, 0.8}, TypeList<float>(), []<class V>(V x) { return lane::erf(x); }, TypeList<double>(), LibraryFunction{"erf"});
  define({"Erfc", kUnary, 1.2}, TypeList<float>(), []<class V>(V x) { return lane::erfc(x); }, TypeList<double>(), LibraryFunction{"erfc"});
  define(edged({"Lgamma", kUnary, 15}), kFloats, LibraryFunction{"lgamma"});

  define({"Sigmoid", kUnary, 0.6}, kFloats, []<class V>(V x) { return sigmoid(x); });
  define({"Relu", kActivation}, kReals, []<class V>(V x) { return select(is_negative(x), V(0), x); });
  define({"Relu6", kActivation}, kReals, []<class V>(V x) { return lane::clamp(x, V(0), V(6)); });
  define({.name = "LeakyRelu", .signature = kActivation, .parameter = {"alpha", 0.2F}}, kFloats,
         Common{[]<class V>(V x, V alpha) { return select(V(0) < x, x, x * alpha); }});
  define({"Elu", kActivation, 0.6}, kFloats, []<class V>(V x) { return select(x < V(0), lane::expm1(x), x); });
  define({"Selu", kActivation, 0.6}, kFloats, []<class V>(V x) { return select(x < V(0), V(kSeluFloor) * lane::expm1(x), V(kSeluScale) * x); });
  define({"Softplus", kActivation, 1.5}, kFloats, []<class V>(V x) { return softplus(x); });
  define({"Softsign", kActivation, 0.4}, kFloats, []<class V>(V x) { return x / (abs(x) + V(1)); });

  define(gated({"ReluGrad", kActivationGrad}), kFloats, []<class V>(V dy, V x) { return dy * V(V(0) < x); });
  define(gated({"Relu6Grad", kActivationGrad}), kFloats, []<class V>(V dy, V x) { return dy * V((V(0) < x) & (x < V(6))); });
  define(gated({.name = "LeakyReluGrad", .signature = kActivationGrad, .parameter = {"alpha", 0.2F}}), kFloats,
         []<class V>(V dy, V x, V alpha) { return select(V(0) < x, dy, dy * alpha); });
  define({"EluGrad", kActivationGrad}, kFloats, []<class V>(V dy, V y) { return select(y < V(0), (y + V(1)) * dy, dy); });
  define({"SeluGrad", kActivationGrad}, kFloats, []<class V>(V dy, V y) { return dy * select(y < V(0), y + V(kSeluFloor), V(kSeluScale)); });
  define({"SoftplusGrad", kActivationGrad, 0.6}, kFloats, []<class V>(V dy, V x) { return dy * sigmoid(x); });
  define({"SoftsignGrad", kActivationGrad, 0.4}, kFloats, []<class V>(V dy, V x) { return dy / ((abs(x) + V(1)) * (abs(x) + V(1))); });
  define({"SigmoidGrad", kOutputGrad}, kFloats, []<class V>(V y, V dy) { return dy * y * (V(1) - y); });
  define({"TanhGrad", kOutputGrad}, kFloats, []<class V>(V y, V dy) { return dy * (V(1) - y * y); });
  // As in TensorFlow, a gradient of zero stays zero even at a pole.
  define(edged_in_first({"SqrtGrad", kOutputGrad, 0.4}), kFloats, []<class V>(V y, V dy) { return select(dy == V(0), V(0), V(0.5) * dy / y); });
  define({"RsqrtGrad", kOutputGrad}, kFloats, []<class V>(V y, V dy) { return select(dy == V(0), V(0), V(-0.5) * (dy * y) * (y * y)); });
  const auto reciprocal_grad = []<class V>(V y, V dy) { return select(dy == V(0), V(0), -dy * y * y); };
  define({"ReciprocalGrad", kOutputGrad}, kFloats, reciprocal_grad);
  define({"InvGrad", kOutputGrad}, kFloats, reciprocal_grad);

  define({"Less", kComparison}, kReals, Common{[]<class V>(V x, V y) { return x < y; }});
  define({"LessEqual", kComparison}, kReals, Common{[]<class V>(V x, V y) { return x <= y; }});
  define({"Greater", kComparison}, kReals, Common{[]<class V>(V x, V y) { return y < x; }});
  define({"GreaterEqual", kComparison}, kReals, Common{[]<class V>(V x, V y) { return y <= x; }});
  define(commutative({"Equal", kComparison}), kNumbers | kBools | kStrings, Common{[]<class V>(const V& x, const V& y) { return x == y; }});
  define(commutative({"NotEqual", kComparison}), kNumbers | kBools | kStrings, Common{[]<class V>(const V& x, const V& y) { return x != y; }});
  define({.name = "ApproximateEqual", .signature = kComparison, .parameter = {"tolerance", 1e-5F}}, kFloats,
         []<class V>(V x, V y, V tolerance) { return abs(x - y) <= tolerance; });
  define(smooth({"IsNan", kTest}), kFloats, []<class V>(V x) { return is_nan(x); });
  define(smooth({"IsInf", kTest}), kFloats, []<class V>(V x) { return abs(x) == V(INFINITY); });
  define(smooth({"IsFinite", kTest}), kFloats, []<class V>(V x) { return abs(x) < V(INFINITY); });

  const auto both = []<class V>(V x, V y) { return x & y; };
  const auto either = []<class V>(V x, V y) { return x | y; };
  define(commutative({"LogicalAnd", kLogic}), kBools, both);
  define(commutative({"LogicalOr", kLogic}), kBools, either);
  define({"LogicalNot", "x: bool -> y: bool"}, kBools, []<class V>(V x) { return !x; });
  define(commutative({"BitwiseAnd", kBinary}), kInts, both);
  define(commutative({"BitwiseOr", kBinary}), kInts, either);
  define(commutative({"BitwiseXor", kBinary}), kInts, []<class V>(V x, V y) { return x ^ y; });
  define({"Invert", kUnary}, kInts, []<class V>(V x) { return ~x; });
  define({"LeftShift", kBinary}, kInts, []<class V>(V x, V y) { return x << shift_distance(y); });
  define({"RightShift", kBinary}, kInts, []<class V>(V x, V y) { return x >> shift_distance(y); });
  define({"SelectV2", "condition: bool, t: T, e: T -> output: T"}, kNumbers | kBools | kStrings,
         []<class V>(auto condition, const V& t, const V& e) { return select(condition, t, e); });
  // clang-format on
}

}  // namespace headrace::lane

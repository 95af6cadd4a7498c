#include <cmath>

#include "formats/onnx/import/lowerings.h"

namespace headrace::onnx::importing {
namespace {

Lowering renamed_to(const char* ours) {
  return [ours](Source& node) { return op(ours, node.inputs()); };
}

/// For an op of any number of inputs.
Expr chained(Source& node, const char* ours) {
  Expr result = node[0];
  for (const Expr& next : node.inputs(1)) result = op(ours, {result, next});
  return result;
}

Outputs lower_pow(Source& node) {
  const Expr base = node[0];
  const Expr exponent = node[1];
  const bool keeps_shape =
      exponent.shape().is_scalar() ||
      (exponent.shape().has_rank() && exponent.shape().rank() <= base.shape().rank());
  if (keeps_shape && constant_number(exponent) == 2) return op("Square", {base});
  if (keeps_shape && constant_number(exponent) == 3) return op("Square", {base}) * base;
  const bool is_integer = contains(kInts, base.dtype());
  const DType working =
      !is_integer ? (is_half(base.dtype()) && base.dtype() != exponent.dtype() ? DType::kFloat32
                                                                               : base.dtype())
      : contains(kInts, exponent.dtype()) ? DType::kInt64
                                          : DType::kFloat64;
  return cast_to(op("Pow", {cast_to(base, working), cast_to(exponent, working)}), base.dtype());
}

/// Our shifts clamp their distance. ONNX's leave only the sign where it is out of range.
Outputs lower_bit_shift(Source& node) {
  const Expr x = node[0];
  const Expr distance = node[1];
  const bool is_left = node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  const int bits = 8 * static_cast<int>(size_of(x.dtype()));
  const Expr shifted = op(is_left ? "LeftShift" : "RightShift", {x, distance});
  const std::optional<double> fixed = constant_number(distance);
  if (fixed && *fixed >= 0 && *fixed < bits) return shifted;
  if (contains(kUnsignedInts, x.dtype())) return shifted * cast_to(distance < bits, x.dtype());
  return select((distance >= 0) & (distance < bits), shifted,
                is_left ? zero_like(x) : op("RightShift", {x, like(x, bits - 1)}));
}

Outputs lower_is_inf(Source& node) {
  const Expr x = node[0];
  const bool finds_positive = node.flag("detect_positive", true);
  const bool finds_negative = node.flag("detect_negative", true);
  if (finds_positive && finds_negative) return op("IsInf", {x});
  return x == like(x, finds_positive ? INFINITY : (finds_negative ? -INFINITY : NAN));
}

Outputs lower_clip(Source& node) {
  Expr x = node[0];
  const auto bound = [&](const char* name, int input, float widest) -> std::optional<Expr> {
    if (node.opset() < 11) return like(x, node.real(name, widest));
    const std::optional<Expr> given = node.optional(input);
    return given ? std::optional(as_scalar(*given)) : std::nullopt;
  };
  const std::optional<Expr> low = bound("min", 1, std::numeric_limits<float>::lowest());
  const std::optional<Expr> high = bound("max", 2, std::numeric_limits<float>::max());
  const auto least = low ? constant_number(*low) : std::nullopt;
  const auto most = high ? constant_number(*high) : std::nullopt;
  if (least == 0 && most == 6) return op("Relu6", {x});
  if (low && high && least && most && *least <= *most) return op("ClipByValue", {x, *low, *high});
  if (low) x = maximum(x, *low);
  return high ? minimum(x, *high) : x;
}

Expr converted(Source& node, DType dtype) {
  // Both are only for 8-bit floats.
  node.ignore("saturate");
  node.ignore("round_mode");
  const Expr x = node[0];
  if (x.dtype() == dtype) return x;
  if (dtype == DType::kString) {
    if (!contains(kInts, x.dtype())) unsupported(to_string(x.dtype()) + " to string");
    return op("AsString", {x});
  }
  if (x.dtype() != DType::kString) return cast_to(x, dtype);
  return cast_to(op("StringToNumber", {x},
                    {{"out_type", contains(kInts, dtype) ? DType::kInt64 : DType::kFloat64}}),
                 dtype);
}

Outputs lower_bit_cast(Source& node) {
  const DType dtype = node.dtype("to");
  if (size_of(dtype) != size_of(node[0].dtype())) reject("the two dtypes differ in size");
  if (dtype == DType::kBool) return node[0] != zero_like(node[0]);
  return op("Bitcast",
            {node[0].dtype() == DType::kBool ? cast_to(node[0], DType::kUInt8) : node[0]},
            {{"type", dtype}});
}

}  // namespace

void add_arithmetic_lowerings(Lowerings& table) {
  for (const char* same :
       {"Acos",       "Acosh",   "Asin", "Asinh", "Atan",  "Atanh", "BitwiseAnd", "BitwiseOr",
        "BitwiseXor", "Ceil",    "Cos",  "Cosh",  "Equal", "Erf",   "Exp",        "Expm1",
        "Floor",      "Greater", "Less", "Log",   "Log1p", "Mul",   "Neg",        "Reciprocal",
        "Round",      "Sin",     "Sinh", "Sqrt",  "Sub",   "Tan",   "Tanh"})
    table.add(same, renamed_to(same));
  for (const auto& [theirs, ours] : {std::pair{"Add", "AddV2"},
                                     {"And", "LogicalAnd"},
                                     {"BitwiseNot", "Invert"},
                                     {"GreaterOrEqual", "GreaterEqual"},
                                     {"IsNaN", "IsNan"},
                                     {"LessOrEqual", "LessEqual"},
                                     {"Not", "LogicalNot"},
                                     {"Or", "LogicalOr"},
                                     {"StringConcat", "AddV2"},
                                     {"Where", "SelectV2"},
                                     {"Xor", "NotEqual"}})
    table.add(theirs, renamed_to(ours));
  table.add("Div", [](Source& node) {
    return op(contains(kInts, node[0].dtype()) ? "Div" : "RealDiv", node.inputs());
  });
  table.add("Abs", [](Source& node) {
    return contains(kUnsignedInts, node[0].dtype()) ? node[0] : op("Abs", {node[0]});
  });
  table.add("Sign", [](Source& node) {
    const Expr x = node[0];
    return contains(kUnsignedInts, x.dtype()) ? cast_to(cast_to(x, DType::kBool), x.dtype())
                                              : op("Sign", {x});
  });
  table.add("Mod", [](Source& node) {
    return op(node.flag("fmod") ? "TruncateMod" : "FloorMod", node.inputs());
  });
  table.add("Sum", [](Source& node) { return chained(node, "AddV2"); });
  table.add("Mean", [](Source& node) { return chained(node, "AddV2") / node.input_count(); });
  table.add("Max", [](Source& node) { return chained(node, "Maximum"); });
  table.add("Min", [](Source& node) { return chained(node, "Minimum"); });
  table.add("Pow", lower_pow);
  table.add("BitShift", lower_bit_shift);
  table.add("IsInf", lower_is_inf);
  table.add("Clip", lower_clip);
  table.add("Cast", [](Source& node) { return converted(node, node.dtype("to")); });
  table.add("CastLike", [](Source& node) { return converted(node, node[1].dtype()); });
  table.add("BitCast", lower_bit_cast);
  table.add("RegexFullMatch", [](Source& node) {
    return op("StaticRegexFullMatch", {node[0]}, {{"pattern", node.text("pattern", "")}});
  });
}

}  // namespace headrace::onnx::importing

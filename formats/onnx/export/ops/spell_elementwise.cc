#include <cmath>

#include "formats/onnx/export/spellings.h"

namespace headrace::onnx::exporting {
namespace {

/// Gives the result from the inputs, which are all in one layout.
using Formula = std::function<Name(const Target&, const Names& in)>;

Spelling in_any_layout(Formula formula) {
  return [formula = std::move(formula)](const Target& t) {
    const int count = static_cast<int>(t.node.inputs.size());
    const Dims layout = t.shared_layout(count);
    Names in;
    for (int i = 0; i < count; ++i) in.push_back(t.in_layout(i, layout));
    return Wire(formula(t, in), layout);
  };
}

Name own_number(const Target& t, double number) {
  return t.scalar(t.node.inputs.back().dtype(), number);
}

/// Runtimes have few kernels for narrow integers, so `op` is done in a dtype that holds them.
Name in_wide_integers(const Target& t, const char* op, Names in, std::size_t first = 0) {
  const DType dtype = t.node.outputs[0].dtype;
  const bool is_narrow = dtype == DType::kBool || (contains(kInts, dtype) &&
                                                   (size_of(dtype) < 4 || dtype == DType::kUInt32));
  const DType wide = !is_narrow ? dtype : (size_of(dtype) < 4 ? DType::kInt32 : DType::kInt64);
  for (std::size_t i = first; i < in.size(); ++i) in[i] = t.cast_to(in[i], dtype, wide);
  return t.cast_to(t.add(op, in), wide, dtype);
}

Name chosen(const Target& t, const Name& condition, const Name& yes, const Name& no) {
  return in_wide_integers(t, "Where", {condition, yes, no}, 1);
}

Name equality(const Target& t, const Names& in) {
  if (t.dtype() == DType::kString) t.need_opset(19);
  return t.add("Equal", in);
}

Name floored_remainder(const Target& t, const Names& in) {
  if (contains(kInts, t.dtype())) return t.add("Mod", in);
  const Name rest = t.add("Mod", in, {{"fmod", 1}});
  const Name is_opposite = t.add(
      "Less", {t.add("Mul", {t.add("Sign", {rest}), t.add("Sign", {in[1]})}), own_number(t, 0)});
  return t.add("Where", {is_opposite, t.add("Add", {rest, in[1]}), rest});
}

/// Ours clamp the distance.
Name shifted(const Target& t, const Names& in) {
  const auto most = static_cast<double>(8 * size_of(t.dtype()) - 1);
  const std::optional<double> distance = t.number(1);
  const Name clamped =
      distance ? own_number(t, std::clamp(*distance, 0.0, most))
               : in_wide_integers(t, "Clip", {in[1], own_number(t, 0), own_number(t, most)});
  if (contains(kSignedInts, t.dtype())) t.need_opset(28);
  return t.add("BitShift", {in[0], clamped},
               {{"direction", t.node.op == "LeftShift" ? "LEFT" : "RIGHT"}});
}

/// Kahan's formulas, which keep the digits of a small x that 1 + x loses.
Name near_one(const Target& t, const Names& in) {
  const Name one = own_number(t, 1);
  const bool is_log = t.node.op == "Log1p";
  const Name u = is_log ? t.add("Add", {in[0], one}) : t.add("Exp", in);
  const Name log = t.add("Log", {u});
  const Name less = t.add("Sub", {u, one});
  const Name& plain = is_log ? log : less;
  const Name mended = t.add("Mul", {plain, t.add("Div", {in[0], is_log ? less : log})});
  const Name is_small = t.add("Less", {t.add("Abs", in), own_number(t, 0.5)});
  return t.add("Where",
               {t.add("Equal", {u, one}), in[0], t.add("Where", {is_small, mended, plain})});
}

Name clipped(const Target& t, const Names& in) {
  if (t.number(1) && t.number(2) && t.number(1) <= t.number(2)) return t.add("Clip", in);
  return t.add("Max", {t.add("Min", {in[0], in[2]}), in[1]});
}

Name selection(const Target& t, const Names& in) {
  if (t.node.op == "Select" && t.rank(0) > 0 && t.rank(0) != t.rank(1))
    unspellable("a choice of whole rows");
  return chosen(t, in[0], in[1], in[2]);
}

Wires spell_bias(const Target& t) {
  if (t.frame.graph().use_count(*t.node.inputs[0].node) == 1 && !is_channels_first(t.node)) {
    if (const std::optional<Wire> joined = spell_with_bias(t.before(0), t[1])) return *joined;
  }
  if (!is_channels_first(t.node))
    return in_any_layout([](const Target& sum, const Names& in) { return sum.add("Add", in); })(t);
  Integers sizes(t.rank() - 1, 1);
  sizes.at(0) = -1;
  return t.add("Add", {t[0], t.add("Reshape", {t[1], t.integers(sizes)})});
}

}  // namespace

void add_elementwise_spellings(Spellings& table) {
  const auto add = [&](const char* ours, Formula formula) {
    table[ours] = in_any_layout(std::move(formula));
  };
  const auto rename = [&](const char* ours, const char* theirs) {
    add(ours, [theirs](const Target& t, const Names& in) { return t.add(theirs, in); });
  };
  for (const char* same :
       {"Abs",        "Acos",       "Acosh",   "Asin", "Asinh",   "Atan", "Atanh", "BitwiseAnd",
        "BitwiseOr",  "BitwiseXor", "Ceil",    "Cos",  "Cosh",    "Div",  "Elu",   "Erf",
        "Exp",        "Floor",      "Greater", "Less", "Log",     "Mul",  "Neg",   "Pow",
        "Reciprocal", "Relu",       "Round",   "Selu", "Sigmoid", "Sign", "Sin",   "Sinh",
        "Softplus",   "Softsign",   "Sqrt",    "Sub",  "Tan",     "Tanh"})
    rename(same, same);
  for (const auto& [ours, theirs] : {std::pair{"GreaterEqual", "GreaterOrEqual"},
                                     {"Inv", "Reciprocal"},
                                     {"Invert", "BitwiseNot"},
                                     {"IsNan", "IsNaN"},
                                     {"LessEqual", "LessOrEqual"},
                                     {"LogicalAnd", "And"},
                                     {"LogicalNot", "Not"},
                                     {"LogicalOr", "Or"},
                                     {"RealDiv", "Div"},
                                     {"Rint", "Round"}})
    rename(ours, theirs);
  for (const char* ours : {"Add", "AddV2", "AddN"}) {
    add(ours, [](const Target& t, const Names& in) {
      if (t.dtype() == DType::kString) t.need_opset(20);
      Name sum = in[0];
      for (const Name& next : std::span(in).subspan(1))
        sum = t.add(t.dtype() == DType::kString ? "StringConcat" : "Add", {sum, next});
      return sum;
    });
  }
  add("Maximum", [](const Target& t, const Names& in) { return in_wide_integers(t, "Max", in); });
  add("Minimum", [](const Target& t, const Names& in) { return in_wide_integers(t, "Min", in); });
  add("Equal", equality);
  add("NotEqual", [](const Target& t, const Names& in) { return t.add("Not", {equality(t, in)}); });
  for (const char* ours : {"Mod", "TruncateMod"})
    add(ours, [](const Target& t, const Names& in) { return t.add("Mod", in, {{"fmod", 1}}); });
  add("FloorMod", floored_remainder);
  add("FloorDiv", [](const Target& t, const Names& in) {
    if (!contains(kInts, t.dtype())) return t.add("Floor", {t.add("Div", in)});
    return t.add("Div", {t.add("Sub", {in[0], t.add("Mod", in)}), in[1]});
  });
  add("DivNoNan", [](const Target& t, const Names& in) {
    return chosen(t, t.add("Equal", {in[1], own_number(t, 0)}), own_number(t, 0), t.add("Div", in));
  });
  // As a power, which is how runtimes know a layer norm.
  const auto square = [](const Target& t, const Name& x) {
    return contains(kInts, t.dtype()) ? t.add("Mul", {x, x}) : t.add("Pow", {x, own_number(t, 2)});
  };
  add("Square", [square](const Target& t, const Names& in) { return square(t, in[0]); });
  add("SquaredDifference",
      [square](const Target& t, const Names& in) { return square(t, t.add("Sub", in)); });
  add("Rsqrt",
      [](const Target& t, const Names& in) { return t.add("Reciprocal", {t.add("Sqrt", in)}); });
  add("Erfc", [](const Target& t, const Names& in) {
    return t.add("Sub", {own_number(t, 1), t.add("Erf", in)});
  });
  add("Log1p", near_one);
  add("Expm1", near_one);
  add("Relu6", [](const Target& t, const Names& in) {
    return t.add("Clip", {in[0], own_number(t, 0), own_number(t, 6)});
  });
  add("LeakyRelu", [](const Target& t, const Names& in) {
    return t.add("LeakyRelu", in, t.attrs_named({"alpha"}));
  });
  add("IsInf", [](const Target& t, const Names& in) {
    return t.add("IsInf", {t.cast_to(in[0], t.dtype(), widened(t.dtype()))});
  });
  add("IsFinite", [](const Target& t, const Names& in) {
    return t.add("Less", {t.add("Abs", in), own_number(t, INFINITY)});
  });
  add("LeftShift", shifted);
  add("RightShift", shifted);
  for (const char* ours : {"Cast", "StringToNumber", "AsString"}) {
    add(ours, [](const Target& t, const Names& in) {
      const bool is_plain_text =
          t.node.op != "AsString" ||
          (contains(kInts, t.dtype()) && t.node.attr<std::int64_t>("width") < 0);
      if (!is_plain_text || (t.node.op == "Cast" && t.node.attr<bool>("Truncate")))
        unspellable("its options");
      return t.cast_to(in[0], t.dtype(), t.node.outputs[0].dtype);
    });
  }
  add("Bitcast", [](const Target& t, const Names& in) {
    if (size_of(t.dtype()) != size_of(t.node.outputs[0].dtype))
      unspellable("dtypes of different sizes");
    t.need_opset(26);
    return t.add("BitCast", in, {{"to", t.node.outputs[0].dtype}});
  });
  add("StaticRegexFullMatch", [](const Target& t, const Names& in) {
    t.need_opset(20);
    return t.add("RegexFullMatch", in, t.attrs_named({"pattern"}));
  });
  add("ClipByValue", clipped);
  add("Select", selection);
  add("SelectV2", selection);
  table["BiasAdd"] = spell_bias;
}

}  // namespace headrace::onnx::exporting

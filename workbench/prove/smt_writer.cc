#include "workbench/prove/smt_writer.h"

#include <cstring>
#include <set>

#include <fmt/ranges.h>

#include "core/dispatch.h"
#include "ops/elementwise/formula.h"

namespace headrace::workbench {
namespace {

using Primitive = Formula::Primitive;

bool is_real_float(DType dtype) { return contains(kFloats | kHalves, dtype); }

/// The bits of the exponent and of the significand.
std::string float_format(DType dtype) {
  if (is_half(dtype)) return dtype == DType::kFloat16 ? "5 11" : "8 8";
  return dtype == DType::kFloat32 ? "8 24" : "11 53";
}

std::string bits_sort(DType dtype) { return fmt::format("(_ BitVec {})", 8 * size_of(dtype)); }

std::string sort_of(DType dtype) {
  if (!contains(kReals | kHalves | kBools, dtype)) fail_unsupported(dtype);
  if (dtype == DType::kBool) return "Bool";
  return is_real_float(dtype) ? fmt::format("(_ FloatingPoint {})", float_format(dtype))
                              : bits_sort(dtype);
}

std::string from_bits(const std::string& bits, DType dtype) {
  if (dtype == DType::kBool) return fmt::format("(distinct {} #x00)", bits);
  return is_real_float(dtype) ? fmt::format("((_ to_fp {}) {})", float_format(dtype), bits) : bits;
}

std::string smt_constant(const Tensor& value) {
  if (value.size() != 1 || size_of(value.dtype()) > 8) reject("a constant is not one number");
  std::uint64_t bits = 0;
  std::memcpy(&bits, value.data(), value.byte_size());
  return from_bits(fmt::format("#x{:0{}x}", bits, 2 * value.byte_size()), value.dtype());
}

std::string smt_conversion(const std::string& x, DType from, DType to) {
  if (from == to) return x;
  if (from == DType::kBool)
    return fmt::format("(ite {} {} {})", x, smt_constant(cast(Tensor::scalar(1), to)),
                       smt_constant(Tensor::zeros(to, {})));
  const bool is_unsigned = contains(kUnsignedInts, from);
  if (is_real_float(to))
    return fmt::format("((_ to_fp{} {}) RNE {})", is_unsigned ? "_unsigned" : "", float_format(to),
                       x);
  if (!contains(kInts, from) || !contains(kInts, to)) reject("no theory has this conversion");
  if (size_of(to) <= size_of(from))
    return fmt::format("((_ extract {} 0) {})", 8 * size_of(to) - 1, x);
  return fmt::format("((_ {}_extend {}) {})", is_unsigned ? "zero" : "sign",
                     8 * (size_of(to) - size_of(from)), x);
}

/// For a step whose first operand has this dtype.
std::string smt_operator(const Formula::Step& step, DType dtype) {
  struct Spellings {
    const char* on_floats;
    const char* on_signed;
    const char* on_unsigned = on_signed;
    const char* on_bools = nullptr;
  };
  static const std::map<Primitive, Spellings> kPrimitives = {
      {Primitive::kAdd, {"fp.add RNE", "bvadd"}},
      {Primitive::kSubtract, {"fp.sub RNE", "bvsub"}},
      {Primitive::kMultiply, {"fp.mul RNE", "bvmul"}},
      {Primitive::kDivide, {"fp.div RNE", "bvsdiv", "bvudiv"}},
      {Primitive::kNegate, {"fp.neg", "bvneg"}},
      {Primitive::kAnd, {nullptr, "bvand", "bvand", "and"}},
      {Primitive::kOr, {nullptr, "bvor", "bvor", "or"}},
      {Primitive::kXor, {nullptr, "bvxor", "bvxor", "xor"}},
      {Primitive::kNot, {nullptr, "bvnot", "bvnot", "not"}},
      {Primitive::kShiftLeft, {nullptr, "bvshl"}},
      {Primitive::kShiftRight, {nullptr, "bvashr", "bvlshr"}},
      {Primitive::kLess, {"fp.lt", "bvslt", "bvult"}},
      {Primitive::kLessEqual, {"fp.leq", "bvsle", "bvule"}},
      {Primitive::kEqual, {"fp.eq", "=", "=", "="}},
      {Primitive::kNotEqual, {"fp.eq", "=", "=", "="}},
      {Primitive::kSelect, {nullptr, nullptr, nullptr, "ite"}}};
  static const std::map<std::string_view, Spellings> kCalls = {
      {"fabs", {"fp.abs", nullptr}},
      {"sqrt", {"fp.sqrt RNE", nullptr}},
      {"fma", {"fp.fma RNE", nullptr}},
      {"fmod", {nullptr, "bvsrem", "bvurem"}},
      {"floor", {"fp.roundToIntegral RTN", nullptr}},
      {"ceil", {"fp.roundToIntegral RTP", nullptr}},
      {"trunc", {"fp.roundToIntegral RTZ", nullptr}},
      {"rint", {"fp.roundToIntegral RNE", nullptr}}};
  Spellings spellings{nullptr, nullptr};
  if (kPrimitives.contains(step.primitive)) spellings = kPrimitives.at(step.primitive);
  if (step.primitive == Primitive::kCall && kCalls.contains(step.function))
    spellings = kCalls.at(step.function);
  const char* on_ints =
      contains(kUnsignedInts, dtype) ? spellings.on_unsigned : spellings.on_signed;
  const char* spelling = is_real_float(dtype)
                             ? spellings.on_floats
                             : (dtype == DType::kBool ? spellings.on_bools : on_ints);
  if (!spelling) reject("no theory has this step");
  return spelling;
}

class ScriptWriter {
 public:
  std::string write(const Subject& before, const Module& after) && {
    std::vector<std::string> bits;
    for (const auto& [name, value] : before.feeds) {
      bits.push_back(fmt::format("bits{}", bits.size()));
      script_ += fmt::format("(declare-const {} {})\n", bits.back(), bits_sort(value.dtype()));
      inputs_[name] = define(from_bits(bits.back(), value.dtype()), value.dtype());
    }
    std::vector<std::string> differences;
    for (const std::string& fetch : before.fetches) {
      const std::string wanted = value_of(before.module.graph.value(fetch));
      differences.push_back(
          fmt::format("(distinct {} {})", wanted, value_of(after.graph.value(fetch))));
    }
    return fmt::format("{}(assert (or false {}))\n(check-sat)\n(get-value ({}))\n", script_,
                       fmt::join(differences, " "), fmt::join(bits, " "));
  }

 private:
  std::string define(const std::string& expression, DType dtype) {
    const auto [entry, is_new] = names_.try_emplace(expression, fmt::format("v{}", names_.size()));
    if (is_new)
      script_ +=
          fmt::format("(define-fun {} () {} {})\n", entry->second, sort_of(dtype), expression);
    return entry->second;
  }

  std::string value_of(const Value& value) {
    const Node& node = *value.node;
    if (value.constant()) return define(smt_constant(*value.constant()), value.dtype());
    if (node.op == "Placeholder") return inputs_.at(node.name);
    if (node.has(kForwardsInput)) return value_of(node.inputs[value.port]);
    if (!values_.contains(&node)) values_.emplace(&node, computed_by(node));
    return values_.at(&node);
  }

  /// An op on 16-bit floats computes in float32, and rounds its result.
  std::string computed_by(const Node& node) {
    const ElementwiseOp* op = find_elementwise_op(node.op);
    if (!op && node.op != "Cast") reject("{} has no formula", node.op);
    const Value& last = node.inputs.back();
    if (op && op->rule != IntegerRule::kAny && contains(kInts, last.dtype())) {
      if (!last.constant()) reject("{} may fail", node.op);
      check_operand(op->rule, *last.constant());
    }
    std::vector<std::string> operands;
    std::vector<std::string> sorts;
    const auto add_operand = [&](const std::string& operand, DType dtype) {
      operands.push_back(smt_conversion(operand, dtype, widened(dtype)));
      sorts.push_back(sort_of(widened(dtype)));
    };
    for (const Value& input : node.inputs) add_operand(value_of(input), input.dtype());
    if (op && op->parameter.name)
      add_operand(smt_constant(parameter_operand(node)), node.inputs[0].dtype());
    const DType dtype = node.outputs[0].dtype;
    std::string result;
    const bool is_known = succeeds([&] {
      const Formula* formula = op ? find_formula(node.op, widened(last.dtype())) : nullptr;
      if (op && !formula) reject("{} has no formula", node.op);
      result =
          spelled(op ? *formula : cast_formula(widened(last.dtype()), widened(dtype)), operands);
    });
    if (!is_known) {
      const std::string function =
          fmt::format("{}_{}_{}", node.op, to_string(last.dtype()), to_string(dtype));
      if (declared_.insert(function).second)
        script_ += fmt::format("(declare-fun {} ({}) {})\n", function, fmt::join(sorts, " "),
                               sort_of(widened(dtype)));
      result = fmt::format("({} {})", function, fmt::join(operands, " "));
    }
    return define(smt_conversion(result, widened(dtype), dtype), dtype);
  }

  std::string spelled(const Formula& formula, const std::vector<std::string>& operands) {
    std::vector<std::string> values;
    for (const Formula::Step& step : formula.steps) {
      std::vector<std::string> arguments;
      for (const int operand : step.operands) arguments.push_back(values[operand]);
      const DType dtype =
          step.operands.empty() ? step.dtype : formula.steps[step.operands[0]].dtype;
      std::string expression;
      if (step.primitive == Primitive::kOperand) {
        expression = operands.at(values.size());
      } else if (step.primitive == Primitive::kConstant) {
        expression = smt_constant(step.constant);
      } else if (step.primitive == Primitive::kConvert) {
        expression = smt_conversion(arguments[0], dtype, step.dtype);
      } else {
        expression = fmt::format("({} {})", smt_operator(step, dtype), fmt::join(arguments, " "));
      }
      if (step.primitive == Primitive::kNotEqual) expression = fmt::format("(not {})", expression);
      values.push_back(define(expression, step.dtype));
    }
    return values[formula.result];
  }

  std::string script_;
  std::map<std::string, std::string> inputs_;
  std::map<std::string, std::string> names_;  // by expression
  std::map<const Node*, std::string> values_;
  std::set<std::string> declared_;
};

}  // namespace

std::string difference_script(const Subject& before, const Module& after) {
  return ScriptWriter().write(before, after);
}

}  // namespace headrace::workbench

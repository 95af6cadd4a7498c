#include "ops/cuda/codegen/formula_source.h"

#include <cstring>

#include <fmt/ranges.h>

#include "core/dispatch.h"
#include "ops/cuda/codegen/compiler.h"
#include "ops/elementwise/formula.h"

namespace headrace::cuda {
namespace {

DType real_part(DType dtype) {
  return dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
}

/// By its bits, which no printing can round.
std::string literal(DType dtype, const void* value) {
  if (contains(kComplexes, dtype)) {
    const DType part = real_part(dtype);
    return fmt::format("{}{{{}, {}}}", device_type(dtype), literal(part, value),
                       literal(part, static_cast<const std::byte*>(value) + size_of(part)));
  }
  std::uint64_t bits = 0;
  std::memcpy(&bits, value, size_of(dtype));
  return fmt::format("bit_cast<{}>(u{}({:#x}ull))", device_type(dtype), 8 * size_of(dtype), bits);
}

std::string expression(const Formula& formula, const Formula::Step& step) {
  using enum Formula::Primitive;
  if (step.primitive == kConstant) return literal(step.dtype, step.constant.data());
  const std::string_view type = device_type(step.dtype);
  const DType from = formula.steps[step.operands[0]].dtype;
  std::vector<std::string> in;
  in.reserve(step.operands.size());
  for (const int operand : step.operands) in.push_back(fmt::format("s{}", operand));
  const auto infix = [&](std::string_view symbol) {
    return fmt::format("{}({} {} {})", type, in[0], symbol, in[1]);
  };
  // Only unsigned integers are sure to wrap.
  const std::string_view ring = !contains(kInts, from) ? type : size_of(from) == 8 ? "u64" : "u32";
  const auto wrapping = [&](std::string_view symbol) {
    return fmt::format("{0}({1}({2}) {3} {1}({4}))", type, ring, in[0], symbol, in[1]);
  };
  // clang-format off
  switch (step.primitive) {
    case kAdd: return wrapping("+");
    case kSubtract: return wrapping("-");
    case kMultiply: return wrapping("*");
    case kDivide: return infix("/");
    case kNegate: return fmt::format("{}(-{}({}))", type, ring, in[0]);
    case kAnd: return infix("&");
    case kOr: return infix("|");
    case kXor: return infix("^");
    case kNot: return fmt::format("{}({}{})", type, from == DType::kBool ? '!' : '~', in[0]);
    case kShiftLeft: return wrapping("<<");
    case kShiftRight: return infix(">>");
    case kLess: return infix("<");
    case kLessEqual: return infix("<=");
    case kEqual: return infix("==");
    case kNotEqual: return infix("!=");
    case kSelect: return fmt::format("{} ? {} : {}", in[0], in[1], in[2]);
    case kReinterpret: return fmt::format("bit_cast<{}>({})", type, in[0]);
    case kConvert:
      if (from == DType::kFloat16) return fmt::format("from_float16({})", in[0]);
      return fmt::format("{}({})", step.dtype == DType::kFloat16 ? "to_float16" : type, in[0]);
    default: return fmt::format("{}{}({})", step.function, from == DType::kFloat32 ? "f" : "", fmt::join(in, ", "));
  }
  // clang-format on
}

std::string definition(const std::string& name, const Formula& formula) {
  std::vector<std::string> parameters;
  std::string body;
  for (int i = 0; const Formula::Step& step : formula.steps) {
    const std::string declared = fmt::format("const {} s{}", device_type(step.dtype), i++);
    if (step.primitive == Formula::Primitive::kOperand) {
      parameters.push_back(declared);
    } else {
      body += fmt::format("  {} = {};\n", declared, expression(formula, step));
    }
  }
  return fmt::format("__device__ inline {} {}({}) {{\n{}  return s{};\n}}\n",
                     device_type(formula.steps[formula.result].dtype), name,
                     fmt::join(parameters, ", "), body, formula.result);
}

}  // namespace

std::string FormulaSource::op(const std::string& name, DType dtype) {
  const Formula* formula = find_formula(name, dtype);
  if (!formula) fail_unsupported(dtype);
  std::string function = fmt::format("op_{}_{}", name, to_string(dtype));
  if (!std::exchange(is_written_[function], true)) text_ += definition(function, *formula);
  return function;
}

std::string FormulaSource::cast(DType from, DType to, const std::string& value) {
  if (from == to) return value;
  const bool has_parts = contains(kComplexes, from);
  if (contains(kComplexes, to)) {
    const std::string_view part = device_type(real_part(to));
    return fmt::format("{0}{{{1}({2}), {1}({3})}}", device_type(to), part,
                       has_parts ? value + ".re" : value, has_parts ? value + ".im" : "0");
  }
  if (has_parts) return cast(real_part(from), to, value + ".re");
  const std::string function = fmt::format("cast_{}_{}", to_string(from), to_string(to));
  if (!std::exchange(is_written_[function], true))
    text_ += definition(function, cast_formula(from, to));
  return fmt::format("{}({})", function, value);
}

}  // namespace headrace::cuda

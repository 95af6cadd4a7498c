#include "ops/cpu/llvm/formula_writer.h"

#include <algorithm>
#include <cstring>

#include "core/dispatch.h"

namespace headrace::cpu {
namespace {

constexpr auto kIntrinsics = std::to_array<std::string_view>(
    {"ceil", "copysign", "fabs", "floor", "fma", "rint", "sqrt", "trunc"});

bool is_float(DType dtype) { return contains(kFloats, dtype) || dtype == DType::kFloat16; }

}  // namespace

bool FormulaWriter::can_write(const Formula& formula, std::string_view features) {
  const bool converts_float16 = features.find("+f16c") != std::string_view::npos ||
                                features.find("+neon") != std::string_view::npos;
  return std::ranges::all_of(formula.steps, [&](const Formula::Step& step) {
    if (step.primitive == Formula::Primitive::kCall)
      return std::ranges::count(kIntrinsics, step.function) > 0;
    if (step.primitive == Formula::Primitive::kDivide) return is_float(step.dtype);
    return step.dtype != DType::kFloat16 || converts_float16;
  });
}

LLVMTypeRef FormulaWriter::element_type(DType dtype, bool is_in_memory) const {
  if (dtype == DType::kFloat32) return LLVMFloatTypeInContext(context_);
  if (dtype == DType::kFloat64) return LLVMDoubleTypeInContext(context_);
  const bool is_bit = dtype == DType::kBool && !is_in_memory;
  return LLVMIntTypeInContext(context_, is_bit ? 1 : static_cast<unsigned>(8 * size_of(dtype)));
}

LLVMValueRef FormulaWriter::constant(const Tensor& value) const {
  std::uint64_t bits = 0;
  std::memcpy(&bits, value.data(), value.byte_size());
  LLVMTypeRef type = element_type(value.dtype(), false);
  LLVMTypeRef integer =
      is_float(value.dtype())
          ? LLVMIntTypeInContext(context_, static_cast<unsigned>(8 * value.byte_size()))
          : type;
  std::vector<LLVMValueRef> lanes(lanes_, LLVMConstBitCast(LLVMConstInt(integer, bits, 0), type));
  return LLVMConstVector(lanes.data(), lanes_);
}

LLVMValueRef FormulaWriter::convert(DType from, DType to, LLVMValueRef x) const {
  LLVMTypeRef type = vector_type(to);
  // A float16 is held as an integer, which every processor can load and store.
  LLVMTypeRef halves = LLVMVectorType(LLVMHalfTypeInContext(context_), lanes_);

  if (from == DType::kFloat16)
    return LLVMBuildFPExt(builder_, LLVMBuildBitCast(builder_, x, halves, ""), type, "");
  if (to == DType::kFloat16)
    return LLVMBuildBitCast(builder_, LLVMBuildFPTrunc(builder_, x, halves, ""), type, "");
  if (is_float(from) && is_float(to)) return LLVMBuildFPCast(builder_, x, type, "");
  const bool is_signed = contains(kSignedInts, is_float(from) ? to : from);
  if (is_float(from)) return (is_signed ? LLVMBuildFPToSI : LLVMBuildFPToUI)(builder_, x, type, "");
  if (is_float(to)) return (is_signed ? LLVMBuildSIToFP : LLVMBuildUIToFP)(builder_, x, type, "");
  return LLVMBuildIntCast2(builder_, x, type, static_cast<LLVMBool>(is_signed), "");
}

LLVMValueRef FormulaWriter::intrinsic(std::string_view name, LLVMTypeRef overload,
                                      std::span<LLVMValueRef> in) const {
  const std::string full = "llvm." + std::string(name);
  const unsigned id = LLVMLookupIntrinsicID(full.data(), full.size());
  return LLVMBuildCall2(builder_, LLVMIntrinsicGetType(context_, id, &overload, 1),
                        LLVMGetIntrinsicDeclaration(module_, id, &overload, 1), in.data(),
                        static_cast<unsigned>(in.size()), "");
}

LLVMValueRef FormulaWriter::write(const Formula& formula, const Formula::Step& step,
                                  std::span<LLVMValueRef> in) const {
  using enum Formula::Primitive;
  if (step.primitive == kConstant) return constant(step.constant);
  const DType dtype = formula.steps[step.operands[0]].dtype;
  const bool is_signed = contains(kSignedInts, dtype);
  const auto binary = [&](LLVMOpcode on_floats, LLVMOpcode on_ints) {
    return LLVMBuildBinOp(builder_, is_float(dtype) ? on_floats : on_ints, in[0], in[1], "");
  };
  const auto compare = [&](LLVMRealPredicate on_floats, LLVMIntPredicate on_ints) {
    return is_float(dtype) ? LLVMBuildFCmp(builder_, on_floats, in[0], in[1], "")
                           : LLVMBuildICmp(builder_, on_ints, in[0], in[1], "");
  };
  // clang-format off
  switch (step.primitive) {
    case kAdd: return binary(LLVMFAdd, LLVMAdd);
    case kSubtract: return binary(LLVMFSub, LLVMSub);
    case kMultiply: return binary(LLVMFMul, LLVMMul);
    case kDivide: return LLVMBuildFDiv(builder_, in[0], in[1], "");
    case kNegate: return (is_float(dtype) ? LLVMBuildFNeg : LLVMBuildNeg)(builder_, in[0], "");
    case kAnd: return LLVMBuildAnd(builder_, in[0], in[1], "");
    case kOr: return LLVMBuildOr(builder_, in[0], in[1], "");
    case kXor: return LLVMBuildXor(builder_, in[0], in[1], "");
    case kNot: return LLVMBuildNot(builder_, in[0], "");
    case kShiftLeft: return LLVMBuildShl(builder_, in[0], in[1], "");
    case kShiftRight: return (is_signed ? LLVMBuildAShr : LLVMBuildLShr)(builder_, in[0], in[1], "");
    case kLess: return compare(LLVMRealOLT, is_signed ? LLVMIntSLT : LLVMIntULT);
    case kLessEqual: return compare(LLVMRealOLE, is_signed ? LLVMIntSLE : LLVMIntULE);
    case kEqual: return compare(LLVMRealOEQ, LLVMIntEQ);
    case kNotEqual: return compare(LLVMRealUNE, LLVMIntNE);
    case kSelect: return LLVMBuildSelect(builder_, in[0], in[1], in[2], "");
    case kConvert: return convert(dtype, step.dtype, in[0]);
    case kReinterpret: return LLVMBuildBitCast(builder_, in[0], vector_type(step.dtype), "");
    default: return intrinsic(step.function, vector_type(dtype), in);
  }
  // clang-format on
}

}  // namespace headrace::cpu

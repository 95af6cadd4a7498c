#include "formats/onnx/dtypes.h"

#include <algorithm>
#include <array>

#include "core/fail.h"

namespace headrace::onnx {
namespace {

constexpr std::array kDTypesByNumber = {
    DType::kUnknown,    DType::kFloat32, DType::kUInt8,  DType::kInt8,   DType::kUInt16,
    DType::kInt16,      DType::kInt32,   DType::kInt64,  DType::kString, DType::kBool,
    DType::kFloat16,    DType::kFloat64, DType::kUInt32, DType::kUInt64, DType::kComplex64,
    DType::kComplex128, DType::kBFloat16};

/// Those that follow.
constexpr std::array kNarrowTypeNames = {
    "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",
    "float4e2m1",   "float8e8m0",     "uint2",      "int2",           "float6e2m3", "float6e3m2"};

}  // namespace

DType dtype_of(std::int64_t number) {
  return number >= 0 && number < std::ssize(kDTypesByNumber) ? kDTypesByNumber[number]
                                                             : DType::kUnknown;
}

DType supported_dtype(std::int64_t number) {
  if (dtype_of(number) != DType::kUnknown) return dtype_of(number);
  if (number <= 0) reject("{} is no element type", number);
  const std::int64_t beyond = number - std::ssize(kDTypesByNumber);
  fail(ErrorCode::kUnimplemented, "element type {}",
       beyond < std::ssize(kNarrowTypeNames) ? kNarrowTypeNames[beyond] : std::to_string(number));
}

std::int32_t number_of(DType dtype) {
  const auto* const found = std::ranges::find(kDTypesByNumber, dtype);
  if (dtype == DType::kUnknown || found == kDTypesByNumber.end())
    fail(ErrorCode::kUnimplemented, "ONNX has no tensors of {}", to_string(dtype));
  return static_cast<std::int32_t>(found - kDTypesByNumber.begin());
}

}  // namespace headrace::onnx

#pragma once

#include <cstdint>

#include <headrace/dtype.h>

// ONNX's numbers for element types.
namespace headrace::onnx {

/// kUnknown for one that we lack, such as float8 or int4.
DType dtype_of(std::int64_t number);
/// Throws kUnimplemented for those.
DType supported_dtype(std::int64_t number);
/// Throws for a dtype that ONNX lacks.
std::int32_t number_of(DType dtype);

}  // namespace headrace::onnx

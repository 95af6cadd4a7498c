#pragma once

#include <headrace/kernel.h>

#include "core/dispatch.h"

// The route of a pooled element is the flat index of the input that it came from, or -1 for none.
namespace headrace::cpu {

inline constexpr auto kComparedTypes = kFloats | TypeList<std::int64_t>();

/// Real numbers in the one of `kComparedTypes` that holds them.
inline Tensor as_compared(const Tensor& values) {
  const DType dtype = values.dtype();
  if (!contains(kReals | kHalves, dtype) || dtype == DType::kUInt64) fail_unsupported(dtype);
  return cast(values, contains(kInts, dtype) ? DType::kInt64 : widened(dtype));
}

/// Adds each element of `gradient` to where its route leads, in a tensor of this shape. The routes
/// of each of `parts` equal parts must stay within the same part of the result.
Tensor sent_along_routes(const KernelContext& context, const Tensor& gradient, const Tensor& routes,
                         const Shape& shape, std::int64_t parts);

}  // namespace headrace::cpu

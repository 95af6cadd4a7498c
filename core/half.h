#pragma once

#include <cstdint>

#include <headrace/dtype.h>

namespace headrace {

/// Vectorized conversions between float and `half`, which is kFloat16 or kBFloat16.
void widen(DType half, const void* from, float* to, std::int64_t count);
void narrow(DType half, const float* from, void* to, std::int64_t count);

}  // namespace headrace

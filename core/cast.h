#pragma once

#include <cstdint>

#include <headrace/dtype.h>

namespace headrace {

/// Converts numbers and bools. A float outside an integer's range becomes the nearest value inside,
/// and NaN becomes 0. Integers wrap.
void cast_elements(DType from_dtype, const void* from, DType to_dtype, void* to,
                   std::int64_t count);

}  // namespace headrace

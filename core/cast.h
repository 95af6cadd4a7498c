#pragma once

#include <cstdint>

#include <headrace/dtype.h>

namespace headrace {

/// Converts numbers and bools. A float that no int32 or wider integer can hold becomes the nearest
/// one that can, and NaN becomes 0; narrower integers wrap from int32, as in TensorFlow on x86.
void cast_elements(DType from_dtype, const void* from, DType to_dtype, void* to,
                   std::int64_t count);

}  // namespace headrace

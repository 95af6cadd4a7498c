#pragma once

#include <headrace/tensor.h>

namespace headrace::cpu {

/// For a Cast with `Truncate`: the input, less the bits of each significand that `dtype` lacks.
Tensor truncated_for(DType dtype, const Tensor& input);

}  // namespace headrace::cpu

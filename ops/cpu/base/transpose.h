#pragma once

#include <headrace/kernel.h>

namespace headrace::cpu {

/// Axis i of the result is axis `permutation[i]` of the input.
Tensor transposed(const KernelContext& context, const Tensor& input, const Dims& permutation);

/// Fills `output` with the array of these `dims` and `strides` that starts at `from`.
void copy_strided(const KernelContext& context, const void* from, const Dims& dims,
                  const Dims& strides, Tensor& output);

}  // namespace headrace::cpu

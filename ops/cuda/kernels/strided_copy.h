#pragma once

#include "ops/cuda/runtime/gpu.h"

namespace headrace::cuda {

/// The dense tensor of this shape whose axes take these steps, in elements, through `from`. It is
/// `from` itself where nothing moves, and has no value if more than eight axes remain once
/// neighbours are joined.
Tensor strided_copy(const Tensor& from, const Shape& shape, const Dims& strides);

/// As `strided_copy`.
Tensor transposed(const Tensor& input, const Dims& permutation);

}  // namespace headrace::cuda

#pragma once

#include "ops/cuda/runtime/gpu.h"

// Matrix products on cuBLAS.
namespace headrace::cuda {

/// Why cuBLAS cannot be used, or empty. It needs no GPU.
const std::string& blas_obstacle();

/// Dense row-major matrices, `stride` elements apart; 0 repeats one.
struct Matrices {
  enum class Form : std::uint8_t { kPlain, kTransposed, kAdjoint };

  Tensor tensor;
  Form form;
  std::int64_t stride = 0;
};

/// `count` products of m by k and k by n. None of these may be 0.
struct ProductSizes {
  std::int64_t count;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
};

/// For real and complex floats. 16-bit floats are summed in float.
void multiply(const Matrices& a, const Matrices& b, const ProductSizes& sizes, bool allows_tf32,
              const Tensor& output);

}  // namespace headrace::cuda

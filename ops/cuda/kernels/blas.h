#pragma once

#include <library_types.h>

#include "core/elements.h"
#include "ops/cuda/runtime/gpu.h"

// Matrix products on cuBLAS.
namespace headrace::cuda {

/// Why cuBLAS cannot be used, or empty. It needs no GPU.
const std::string& blas_obstacle();

cudaDataType blas_type(DType dtype);
/// The current stream's own, for good. Without it, cuBLAS would allocate inside a captured graph,
/// and could round differently when streams compete.
const Tensor& blas_workspace();

/// Row-major matrices, `stride` elements apart; 0 repeats one.
struct Matrices {
  enum class Form : std::uint8_t { kPlain, kTransposed, kAdjoint };

  void* data() const { return element_at(Gpu::address(tensor), tensor.dtype(), offset); }

  Tensor tensor;
  Form form;
  std::int64_t row_stride;  // of a matrix as it is stored
  std::int64_t stride = 0;
  std::int64_t offset = 0;
};

/// `count` products of m by k and k by n. None of these may be 0.
struct ProductSizes {
  std::int64_t count;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
};

/// For real and complex floats. 16-bit floats are summed in float, which the output may be too. Its
/// form must be plain.
void multiply(const Matrices& a, const Matrices& b, const ProductSizes& sizes, bool allows_tf32,
              const Matrices& output);

}  // namespace headrace::cuda

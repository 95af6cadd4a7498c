#pragma once

#include <complex>
#include <map>

#pragma GCC visibility push(default)  // the back end finds these by name
#include <cublasLt.h>
#include <cublas_v2.h>
#pragma GCC visibility pop

#include "test/cuda/emulator/numbers.h"

// The products of the stand-ins for cuBLAS and cuBLASLt.
namespace headrace::emulated {

using Number = std::complex<double>;

/// The dtypes of the matrices and of alpha and beta, where the two types go together.
inline std::optional<std::pair<DType, DType>> gemm_dtypes(cudaDataType type,
                                                          cublasComputeType_t compute) {
  using enum DType;
  static const std::map<std::pair<cudaDataType, cublasComputeType_t>, std::pair<DType, DType>>
      supported = {{{CUDA_R_16F, CUBLAS_COMPUTE_32F}, {kFloat16, kFloat32}},
                   {{CUDA_R_16BF, CUBLAS_COMPUTE_32F}, {kBFloat16, kFloat32}},
                   {{CUDA_R_32F, CUBLAS_COMPUTE_32F}, {kFloat32, kFloat32}},
                   {{CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32}, {kFloat32, kFloat32}},
                   {{CUDA_C_32F, CUBLAS_COMPUTE_32F}, {kComplex64, kComplex64}},
                   {{CUDA_R_64F, CUBLAS_COMPUTE_64F}, {kFloat64, kFloat64}},
                   {{CUDA_C_64F, CUBLAS_COMPUTE_64F}, {kComplex128, kComplex128}}};
  const auto found = supported.find({type, compute});
  return found == supported.end() ? std::nullopt : std::optional(found->second);
}

/// Column-major matrices, which have `rows` and `cols` once the operation is applied.
struct GemmOperand {
  std::int64_t stored_rows() const { return operation == CUBLAS_OP_N ? rows : cols; }
  std::int64_t extent() const {
    return (rows * cols / stored_rows() - 1) * leading + stored_rows();
  }

  /// One matrix, with the operation applied and no gaps between its columns.
  std::vector<Number> read(DType dtype, std::int64_t index, bool is_tf32) const {
    const std::vector stored = read_numbers<Number>(
        dtype, static_cast<const char*>(data) + index * stride * size_of(dtype), extent());
    std::vector<Number> matrix(rows * cols);
    for (std::int64_t i = 0; i < rows * cols; ++i) {
      const std::int64_t row = i % rows;
      const std::int64_t col = i / rows;
      matrix[i] = stored[operation == CUBLAS_OP_N ? row + col * leading : col + row * leading];
      if (operation == CUBLAS_OP_C) matrix[i] = std::conj(matrix[i]);
      if (is_tf32) matrix[i] = to_tf32(matrix[i].real());
    }
    return matrix;
  }

  const void* data;
  cublasOperation_t operation;
  std::int64_t rows;
  std::int64_t cols;
  std::int64_t leading;
  std::int64_t stride;
};

/// Calls `take(col, column)` with each column of one product of the batch.
template <class Take>
void for_each_column(const GemmOperand& left, const GemmOperand& right, DType dtype,
                     std::int64_t index, bool is_tf32, const Take& take) {
  const std::vector x = left.read(dtype, index, is_tf32);
  const std::vector y = right.read(dtype, index, is_tf32);
  for (std::int64_t col = 0; col < right.cols; ++col) {
    std::vector<Number> column(left.rows);
    for (std::int64_t i = 0; i < left.cols; ++i) {
      const Number factor = y[i + col * left.cols];
      for (std::int64_t row = 0; row < left.rows; ++row)
        column[row] += x[row + i * left.rows] * factor;
    }
    take(col, std::move(column));
  }
}

}  // namespace headrace::emulated

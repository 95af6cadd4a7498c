#include <complex>
#include <map>

#pragma GCC visibility push(default)  // the back end finds these by name
#include <cublas_v2.h>
#pragma GCC visibility pop

#include "test/cuda/emulator/numbers.h"

// The cuBLAS calls that the back end makes, as they are documented.
struct cublasContext {
  cudaStream_t stream = nullptr;
  bool has_workspace = false;
};

namespace headrace::emulated {
namespace {

using Number = std::complex<double>;

/// The dtypes of the matrices and of alpha and beta, where the two types go together.
std::optional<std::pair<DType, DType>> gemm_dtypes(cudaDataType type, cublasComputeType_t compute) {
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

}  // namespace
}  // namespace headrace::emulated

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "an emulated error"; }

cublasStatus_t cublasSetMathMode(cublasHandle_t /*handle*/, cublasMath_t mode) {
  return mode == CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION ? CUBLAS_STATUS_SUCCESS
                                                                  : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  *handle = {stream, false};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace, std::size_t bytes) {
  if (reinterpret_cast<std::uintptr_t>(workspace) % 256 != 0) return CUBLAS_STATUS_INVALID_VALUE;
  const auto lock = headrace::emulated::lock_device();
  handle->has_workspace = headrace::emulated::is_device_memory(workspace, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int64_t m, int64_t n,
    int64_t k, const void* alpha, const void* a, cudaDataType atype, int64_t lda, long long stridea,
    const void* b, cudaDataType btype, int64_t ldb, long long strideb, const void* beta, void* c,
    cudaDataType ctype, int64_t ldc, long long stridec, int64_t count, cublasComputeType_t compute,
    cublasGemmAlgo_t /*algorithm*/) {
  using namespace headrace;
  using namespace headrace::emulated;
  const GemmOperand left{a, transa, m, k, lda, stridea};
  const GemmOperand right{b, transb, k, n, ldb, strideb};
  if (std::min({m, n, k, count}) < 1 || lda < left.stored_rows() || ldb < right.stored_rows() ||
      ldc < m)
    return CUBLAS_STATUS_INVALID_VALUE;
  const auto dtypes = gemm_dtypes(ctype, compute);
  if (!dtypes || atype != ctype || btype != ctype) return CUBLAS_STATUS_NOT_SUPPORTED;
  const auto factor = [&](const void* value) {
    return cast(Tensor::view(dtypes->second, {}, value), DType::kComplex128).item<Number>();
  };
  if (factor(alpha) != 1.0 || factor(beta) != 0.0) fault("only plain products are emulated");
  if (!handle->has_workspace) fault("cuBLAS would allocate a workspace of its own");
  for (const GemmOperand& operand : {left, right, {c, CUBLAS_OP_N, m, n, ldc, stridec}})
    require_on_device(dtypes->first, operand.data, (count - 1) * operand.stride + operand.extent());
  const bool is_tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  enqueue(handle->stream, [=, dtype = dtypes->first] {
    for (std::int64_t index = 0; index < count; ++index) {
      const std::vector x = left.read(dtype, index, is_tf32);
      const std::vector y = right.read(dtype, index, is_tf32);
      for (std::int64_t col = 0; col < n; ++col) {
        std::vector<Number> column(m);
        for (std::int64_t i = 0; i < k; ++i) {
          for (std::int64_t row = 0; row < m; ++row) column[row] += x[row + i * m] * y[i + col * k];
        }
        write_numbers(column, dtype,
                      static_cast<char*>(c) + (index * stridec + col * ldc) * size_of(dtype));
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx_64(cublasHandle_t handle, cublasOperation_t transa,
                               cublasOperation_t transb, int64_t m, int64_t n, int64_t k,
                               const void* alpha, const void* a, cudaDataType atype, int64_t lda,
                               const void* b, cudaDataType btype, int64_t ldb, const void* beta,
                               void* c, cudaDataType ctype, int64_t ldc,
                               cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx_64(handle, transa, transb, m, n, k, alpha, a, atype, lda, 0, b,
                                       btype, ldb, 0, beta, c, ctype, ldc, 0, 1, compute,
                                       algorithm);
}

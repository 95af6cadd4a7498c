#include "test/cuda/emulator/gemm.h"

// The cuBLAS calls that the back end makes, as they are documented.
struct cublasContext {
  cudaStream_t stream = nullptr;
  bool has_workspace = false;
};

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
  const auto dtypes = gemm_dtypes(atype, compute);
  const bool widens = ctype == CUDA_R_32F && (atype == CUDA_R_16F || atype == CUDA_R_16BF);
  if (!dtypes || btype != atype || (ctype != atype && !widens)) return CUBLAS_STATUS_NOT_SUPPORTED;
  const DType result = widens ? DType::kFloat32 : dtypes->first;
  // The results lie one after another, or side by side within the leading dimension.
  const GemmOperand output{c, CUBLAS_OP_N, m, n, ldc, stridec};
  if (count > 1 && stridec < output.extent() && (stridec < m || (count - 1) * stridec + m > ldc))
    fault("the results of a batch overlap");
  const auto factor = [&](const void* value) {
    return cast(Tensor::view(dtypes->second, {}, value), DType::kComplex128).item<Number>();
  };
  if (factor(alpha) != 1.0 || factor(beta) != 0.0) fault("only plain products are emulated");
  if (!handle->has_workspace) fault("cuBLAS would allocate a workspace of its own");
  for (const GemmOperand& operand : {left, right})
    require_on_device(dtypes->first, operand.data, (count - 1) * operand.stride + operand.extent());
  require_on_device(result, c, (count - 1) * stridec + output.extent());
  const bool is_tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  enqueue(handle->stream, [=, dtype = dtypes->first] {
    for (std::int64_t index = 0; index < count; ++index) {
      for_each_column(
          left, right, dtype, index, is_tf32,
          [&](std::int64_t col, const std::vector<Number>& column) {
            write_numbers(column, result,
                          static_cast<char*>(c) + (index * stridec + col * ldc) * size_of(result));
          });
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

#include "ops/cuda/kernels/blas.h"

#include <cublas_v2.h>

#include "core/dispatch.h"
#include "ops/cuda/runtime/library.h"

namespace headrace::cuda {
namespace {

struct Cublas {
  static const Cublas& get() {
    static const Cublas& cublas = *new Cublas;
    return cublas;
  }

  void check(cublasStatus_t status) const {
    if (status == CUBLAS_STATUS_SUCCESS) return;
    fail(
        status == CUBLAS_STATUS_ALLOC_FAILED ? ErrorCode::kResourceExhausted : ErrorCode::kInternal,
        "cuBLAS failed: {}", cublasGetStatusString(status));
  }

  Library library{fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR)};
  HEADRACE_IMPORT(cublasCreate_v2);
  HEADRACE_IMPORT(cublasGetStatusString);
  HEADRACE_IMPORT(cublasSetMathMode);
  HEADRACE_IMPORT(cublasSetStream_v2);
  HEADRACE_IMPORT(cublasSetWorkspace_v2);
  HEADRACE_IMPORT(cublasGemmEx_64);
  HEADRACE_IMPORT(cublasGemmStridedBatchedEx_64);
};

/// The current stream's own.
cublasHandle_t blas_handle(const Cublas& cublas) {
  Gpu& gpu = Gpu::current();
  auto& handle = gpu.tool<cublasHandle_t>();
  if (!handle) {
    cublas.check(cublas.cublasCreate_v2(&handle));
    cublas.check(
        cublas.cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
  }
  const Tensor& workspace = blas_workspace();
  // In this order, since setting the stream forgets the workspace.
  cublas.check(cublas.cublasSetStream_v2(handle, gpu.stream_for_launch()));
  cublas.check(
      cublas.cublasSetWorkspace_v2(handle, gpu.keep_for_replays(workspace), workspace.byte_size()));
  return handle;
}

cublasOperation_t blas_operation(const Matrices& matrices) {
  if (matrices.form == Matrices::Form::kPlain) return CUBLAS_OP_N;
  const bool conjugates =
      matrices.form == Matrices::Form::kAdjoint && contains(kComplexes, matrices.tensor.dtype());
  return conjugates ? CUBLAS_OP_C : CUBLAS_OP_T;
}

}  // namespace

const std::string& blas_obstacle() { return Cublas::get().library.problem(); }

cudaDataType blas_type(DType dtype) {
  switch (dtype) {
    case DType::kFloat16:
      return CUDA_R_16F;
    case DType::kBFloat16:
      return CUDA_R_16BF;
    case DType::kFloat32:
      return CUDA_R_32F;
    case DType::kFloat64:
      return CUDA_R_64F;
    case DType::kComplex64:
      return CUDA_C_32F;
    case DType::kComplex128:
      return CUDA_C_64F;
    default:
      fail_unsupported(dtype);
  }
}

const Tensor& blas_workspace() {
  struct Workspace {
    Tensor bytes;
  };
  Gpu& gpu = Gpu::current();
  Tensor& bytes = gpu.tool<Workspace>().bytes;
  const std::int64_t recommended_mib = Context::get().architecture >= 90 ? 32 : 4;
  if (!bytes.has_value()) bytes = gpu.allocate(DType::kUInt8, {recommended_mib << 20});
  return bytes;
}

void multiply(const Matrices& a, const Matrices& b, const ProductSizes& sizes, bool allows_tf32,
              const Matrices& output) {
  // These are 1 and 0 as real numbers and as complex ones.
  alignas(16) static constexpr std::array<float, 2> kFloatOne = {1, 0};
  alignas(16) static constexpr std::array<double, 2> kDoubleOne = {1, 0};
  alignas(16) static constexpr std::array<double, 2> kZero = {};
  const cudaDataType type = blas_type(a.tensor.dtype());
  const cudaDataType output_type = blas_type(output.tensor.dtype());
  const bool is_double = type == CUDA_R_64F || type == CUDA_C_64F;
  const void* one = is_double ? static_cast<const void*>(kDoubleOne.data()) : kFloatOne.data();
  cublasComputeType_t compute = is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
  if (allows_tf32 && type == CUDA_R_32F) compute = CUBLAS_COMPUTE_32F_FAST_TF32;

  // cuBLAS is column-major, and so sees each matrix transposed: it is asked for b times a.
  const auto [count, m, n, k] = sizes;
  const Cublas& cublas = Cublas::get();
  cublasHandle_t handle = blas_handle(cublas);
  if (count == 1) {
    return cublas.check(cublas.cublasGemmEx_64(
        handle, blas_operation(b), blas_operation(a), n, m, k, one, b.data(), type, b.row_stride,
        a.data(), type, a.row_stride, kZero.data(), output.data(), output_type, output.row_stride,
        compute, CUBLAS_GEMM_DEFAULT));
  }
  cublas.check(cublas.cublasGemmStridedBatchedEx_64(
      handle, blas_operation(b), blas_operation(a), n, m, k, one, b.data(), type, b.row_stride,
      b.stride, a.data(), type, a.row_stride, a.stride, kZero.data(), output.data(), output_type,
      output.row_stride, output.stride, count, compute, CUBLAS_GEMM_DEFAULT));
}

}  // namespace headrace::cuda

#include <cmath>
#include <numbers>

#include "test/cuda/emulator/gemm.h"

// The cuBLASLt calls that the back end makes, as they are documented. What is left open goes by
// the sizes, so that tests can reach each case: there is no algorithm for an odd number of rows,
// and that for sums of an odd length has a ReLU that turns NaN into 0.
struct cublasLtContext {};

namespace headrace::emulated {
namespace {

struct LtLayout : cublasLtMatrixLayoutOpaque_t {
  GemmOperand operand(const void* elements, std::int32_t operation) const {
    const bool is_plain = operation == CUBLAS_OP_N;
    return {elements,
            static_cast<cublasOperation_t>(operation),
            is_plain ? rows : cols,
            is_plain ? cols : rows,
            leading,
            0};
  }

  cudaDataType type;
  std::int64_t rows;
  std::int64_t cols;
  std::int64_t leading;
};

struct LtOperation : cublasLtMatmulDescOpaque_t {
  cublasComputeType_t compute;
  cudaDataType scale_type;
  std::int32_t on_a = CUBLAS_OP_N;
  std::int32_t on_b = CUBLAS_OP_N;
  std::uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
};

struct LtPreference : cublasLtMatmulPreferenceOpaque_t {
  std::uint64_t workspace_bytes = 0;
  std::uint32_t reduction_schemes = CUBLASLT_REDUCTION_SCHEME_MASK;
  std::array<std::uint32_t, 4> alignments = {256, 256, 256, 256};
};

/// The words of an algorithm. It takes all the room and alignment that it was allowed.
enum LtAlgorithmWord : std::uint8_t {
  kLtDropsNans,
  kLtWorkspaceBytes,
  kLtBiasAlignment,
  kLtMatrixAlignments
};

template <class T>
cublasStatus_t set_lt_attribute(T& attribute, const void* value, std::size_t bytes) {
  if (!value || bytes != sizeof(T)) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(static_cast<void*>(&attribute), value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

std::uint64_t lt_alignment(const void* pointer) {
  return std::uint64_t{1} << std::countr_zero(reinterpret_cast<std::uintptr_t>(pointer) | 256);
}

cublasStatus_t check_lt_problem(const LtOperation& operation,
                                const std::array<cublasLtMatrixLayout_t, 4>& layouts) {
  const auto layout = [&](int index) { return *static_cast<const LtLayout*>(layouts[index]); };
  const GemmOperand left = layout(0).operand(nullptr, operation.on_a);
  const GemmOperand right = layout(1).operand(nullptr, operation.on_b);
  for (int i = 0; i < 4; ++i) {
    if (layout(i).leading < layout(i).rows || left.cols != right.rows)
      return CUBLAS_STATUS_INVALID_VALUE;
    if (i >= 2 && (layout(i).rows != left.rows || layout(i).cols != right.cols))
      return CUBLAS_STATUS_INVALID_VALUE;
    if (layout(i).type != layout(0).type) return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  const auto dtypes = gemm_dtypes(layout(0).type, operation.compute);
  if (!dtypes || dtypes->second != DType::kFloat32 || operation.scale_type != CUDA_R_32F)
    return CUBLAS_STATUS_NOT_SUPPORTED;
  if (!(operation.epilogue & CUBLASLT_EPILOGUE_BIAS) || !operation.bias)
    fault("only products with a bias are emulated");
  return CUBLAS_STATUS_SUCCESS;
}

double lt_activation(double x, std::uint32_t epilogue, bool drops_nans) {
  if (epilogue & CUBLASLT_EPILOGUE_RELU) return x < 0 || (drops_nans && std::isnan(x)) ? 0 : x;
  if (!(epilogue & CUBLASLT_EPILOGUE_GELU)) return x;
  return 0.5 * x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

}  // namespace
}  // namespace headrace::emulated

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  *handle = new cublasLtContext;
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasLtGetStatusString(cublasStatus_t /*status*/) { return "an emulated error"; }

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t ld) {
  *layout = new headrace::emulated::LtLayout{
      {}, type, static_cast<int64_t>(rows), static_cast<int64_t>(cols), ld};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  delete static_cast<headrace::emulated::LtLayout*>(layout);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* desc, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  *desc = new headrace::emulated::LtOperation{{}, compute, scale};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t desc) {
  delete static_cast<headrace::emulated::LtOperation*>(desc);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t desc,
                                              cublasLtMatmulDescAttributes_t attr, const void* buf,
                                              size_t bytes) {
  using namespace headrace::emulated;
  auto& own = *static_cast<LtOperation*>(desc);
  if (attr == CUBLASLT_MATMUL_DESC_TRANSA) return set_lt_attribute(own.on_a, buf, bytes);
  if (attr == CUBLASLT_MATMUL_DESC_TRANSB) return set_lt_attribute(own.on_b, buf, bytes);
  if (attr == CUBLASLT_MATMUL_DESC_EPILOGUE) return set_lt_attribute(own.epilogue, buf, bytes);
  if (attr == CUBLASLT_MATMUL_DESC_BIAS_POINTER) return set_lt_attribute(own.bias, buf, bytes);
  fault("this attribute of a product is not emulated");
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* pref) {
  *pref = new headrace::emulated::LtPreference{{}};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t pref) {
  delete static_cast<headrace::emulated::LtPreference*>(pref);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                                    cublasLtMatmulPreferenceAttributes_t attr,
                                                    const void* buf, size_t bytes) {
  using namespace headrace::emulated;
  auto& own = *static_cast<LtPreference*>(pref);
  if (attr == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
    return set_lt_attribute(own.workspace_bytes, buf, bytes);
  if (attr == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK)
    return set_lt_attribute(own.reduction_schemes, buf, bytes);
  if (attr < CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES ||
      attr > CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES)
    fault("this preference is not emulated");
  return set_lt_attribute(own.alignments[attr - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES], buf,
                          bytes);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t /*handle*/,
                                              cublasLtMatmulDesc_t desc, cublasLtMatrixLayout_t a,
                                              cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c,
                                              cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int requested,
                                              cublasLtMatmulHeuristicResult_t heuristic[],
                                              int* count) {
  using namespace headrace::emulated;
  const auto& own = *static_cast<const LtOperation*>(desc);
  const auto& allowed = *static_cast<const LtPreference*>(preference);
  *count = 0;
  if (requested < 1) return CUBLAS_STATUS_INVALID_VALUE;
  if (const cublasStatus_t status = check_lt_problem(own, {a, b, c, d})) return status;
  if (allowed.reduction_schemes & ~CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE)
    fault("the parts of a sum may be rounded to the output's type");
  const GemmOperand left = static_cast<const LtLayout*>(a)->operand(nullptr, own.on_a);
  if (left.rows % 2 == 1) return CUBLAS_STATUS_NOT_SUPPORTED;
  *count = 1;
  heuristic[0] = {};
  heuristic[0].workspaceSize = allowed.workspace_bytes;
  std::uint64_t* const words = heuristic[0].algo.data;
  words[kLtDropsNans] = left.cols % 2;
  words[kLtWorkspaceBytes] = allowed.workspace_bytes;
  words[kLtBiasAlignment] = lt_alignment(own.bias);
  std::ranges::copy(allowed.alignments, words + kLtMatrixAlignments);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t desc,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t adesc,
                              const void* b, cublasLtMatrixLayout_t bdesc, const void* beta,
                              const void* c, cublasLtMatrixLayout_t cdesc, void* d,
                              cublasLtMatrixLayout_t ddesc, const cublasLtMatmulAlgo_t* algo,
                              void* workspace, size_t bytes, cudaStream_t stream) {
  using namespace headrace;
  using namespace headrace::emulated;
  const LtOperation own = *static_cast<const LtOperation*>(desc);
  if (const cublasStatus_t status = check_lt_problem(own, {adesc, bdesc, cdesc, ddesc}))
    return status;
  if (!algo) fault("cuBLASLt would choose an algorithm in each call");
  if (*static_cast<const float*>(alpha) != 1 || *static_cast<const float*>(beta) != 0)
    fault("only plain products are emulated");
  if (lt_alignment(workspace) < 256 || bytes < algo->data[kLtWorkspaceBytes])
    return CUBLAS_STATUS_INVALID_VALUE;
  for (int word = kLtBiasAlignment;
       const void* pointer : {own.bias, a, b, c, static_cast<const void*>(d)}) {
    if (lt_alignment(pointer) < algo->data[word++])
      fault("an operand is less aligned than its algorithm needs");
  }
  const GemmOperand left = static_cast<const LtLayout*>(adesc)->operand(a, own.on_a);
  const GemmOperand right = static_cast<const LtLayout*>(bdesc)->operand(b, own.on_b);
  const GemmOperand output = static_cast<const LtLayout*>(ddesc)->operand(d, CUBLAS_OP_N);
  const DType dtype = gemm_dtypes(static_cast<const LtLayout*>(ddesc)->type, own.compute)->first;
  for (const GemmOperand& operand : {left, right, output})
    require_on_device(dtype, operand.data, operand.extent());
  require_on_device(dtype, own.bias, output.rows);
  require_on_device(DType::kUInt8, workspace, static_cast<std::int64_t>(bytes));
  enqueue(stream, [=, drops_nans = algo->data[kLtDropsNans] != 0] {
    const std::vector bias = read_numbers<double>(dtype, own.bias, output.rows);
    for_each_column(left, right, dtype, 0, own.compute == CUBLAS_COMPUTE_32F_FAST_TF32,
                    [&](std::int64_t col, std::vector<Number> column) {
                      for (std::size_t row = 0; row < column.size(); ++row)
                        column[row] =
                            lt_activation(column[row].real() + bias[row], own.epilogue, drops_nans);
                      write_numbers(column, dtype,
                                    static_cast<char*>(d) + col * output.leading * size_of(dtype));
                    });
  });
  return CUBLAS_STATUS_SUCCESS;
}

#include "ops/cuda/products/blas_lt.h"

#include <cmath>

#include <cublasLt.h>

#include "core/dispatch.h"
#include "ops/cuda/runtime/library.h"

namespace headrace::cuda {
namespace {

struct CublasLt {
  static const CublasLt& get() {
    static const CublasLt& lt = *new CublasLt;
    return lt;
  }

  void check(cublasStatus_t status) const {
    if (status == CUBLAS_STATUS_SUCCESS) return;
    fail(
        status == CUBLAS_STATUS_ALLOC_FAILED ? ErrorCode::kResourceExhausted : ErrorCode::kInternal,
        "cuBLASLt failed: {}", cublasLtGetStatusString(status));
  }
  /// False where it does not support the problem. Any other failure throws.
  bool accepts(cublasStatus_t status) const {
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return false;
    check(status);
    return true;
  }

  /// The current stream's own.
  cublasLtHandle_t handle() const {
    auto& own = Gpu::current().tool<cublasLtHandle_t>();
    if (!own) check(cublasLtCreate(&own));
    return own;
  }

  Library library{fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR)};
  HEADRACE_IMPORT(cublasLtCreate);
  HEADRACE_IMPORT(cublasLtGetStatusString);
  HEADRACE_IMPORT(cublasLtMatmul);
  HEADRACE_IMPORT(cublasLtMatmulAlgoGetHeuristic);
  HEADRACE_IMPORT(cublasLtMatmulDescCreate);
  HEADRACE_IMPORT(cublasLtMatmulDescDestroy);
  HEADRACE_IMPORT(cublasLtMatmulDescSetAttribute);
  HEADRACE_IMPORT(cublasLtMatmulPreferenceCreate);
  HEADRACE_IMPORT(cublasLtMatmulPreferenceDestroy);
  HEADRACE_IMPORT(cublasLtMatmulPreferenceSetAttribute);
  HEADRACE_IMPORT(cublasLtMatrixLayoutCreate);
  HEADRACE_IMPORT(cublasLtMatrixLayoutDestroy);
};

template <class T>
using LtObject = std::unique_ptr<T, cublasStatus_t (*)(T*)>;

template <class T, class... Parameters, class... Arguments>
LtObject<T> make_lt_object(cublasStatus_t (*create)(T**, Parameters...),
                           cublasStatus_t (*destroy)(T*), Arguments... arguments) {
  T* object = nullptr;
  CublasLt::get().check(create(&object, arguments...));
  return {object, destroy};
}

/// cuBLASLt is column-major, and so sees each matrix transposed: it is asked for b times a.
class EpiloguePlan {
 public:
  /// Plans are shared by all nodes on a stream.
  static const EpiloguePlan& find(const BiasedProduct& product, const Tensor& output) {
    constexpr std::size_t kMostPlans = 4096;
    auto& plans = Gpu::current().tool<std::map<std::vector<std::int64_t>, EpiloguePlan>>();
    const auto& [a, b, sizes, bias, activation, allows_tf32] = product;
    std::vector<std::int64_t> key = {static_cast<int>(bias.dtype()),
                                     static_cast<int>(activation),
                                     allows_tf32,
                                     sizes.m,
                                     sizes.n,
                                     sizes.k,
                                     static_cast<int>(a.form),
                                     a.row_stride,
                                     static_cast<int>(b.form),
                                     b.row_stride};
    if (plans.size() == kMostPlans) plans.clear();
    return plans.try_emplace(std::move(key), product, output).first->second;
  }

  EpiloguePlan(const BiasedProduct& product, const Tensor& output)
      : operation_(make_lt_object(lt_.cublasLtMatmulDescCreate, lt_.cublasLtMatmulDescDestroy,
                                  product.allows_tf32 && output.dtype() == DType::kFloat32
                                      ? CUBLAS_COMPUTE_32F_FAST_TF32
                                      : CUBLAS_COMPUTE_32F,
                                  CUDA_R_32F)),
        a_(layout(product.a, product.sizes.m, product.sizes.k)),
        b_(layout(product.b, product.sizes.k, product.sizes.n)),
        output_(layout({output, Matrices::Form::kPlain, product.sizes.n}, product.sizes.m,
                       product.sizes.n)) {
    constexpr std::array kEpilogues = {CUBLASLT_EPILOGUE_BIAS, CUBLASLT_EPILOGUE_RELU_BIAS,
                                       CUBLASLT_EPILOGUE_GELU_BIAS};
    const auto operation_on = [](const Matrices& matrices) {
      return matrices.form == Matrices::Form::kPlain ? CUBLAS_OP_N : CUBLAS_OP_T;
    };
    set<std::int32_t>(CUBLASLT_MATMUL_DESC_TRANSA, operation_on(product.b));
    set<std::int32_t>(CUBLASLT_MATMUL_DESC_TRANSB, operation_on(product.a));
    set<std::uint32_t>(CUBLASLT_MATMUL_DESC_EPILOGUE,
                       kEpilogues.at(static_cast<int>(product.activation)));
    choose_algorithm();
    if (algorithm_ && product.activation == FusedProduct::Activation::kRelu &&
        !keeps_nans(product, output))
      algorithm_.reset();
  }

  bool run(const BiasedProduct& product, const Tensor& output) const {
    static constexpr float kOne = 1;
    static constexpr float kZero = 0;
    if (!algorithm_) return false;
    Gpu& gpu = Gpu::current();
    const Tensor& workspace = blas_workspace();
    set<const void*>(CUBLASLT_MATMUL_DESC_BIAS_POINTER, product.bias.data());
    return lt_.accepts(lt_.cublasLtMatmul(
        lt_.handle(), operation_.get(), &kOne, product.b.data(), b_.get(), product.a.data(),
        a_.get(), &kZero, output.data(), output_.get(), Gpu::address(output), output_.get(),
        &*algorithm_, gpu.keep_for_replays(workspace), workspace.byte_size(),
        gpu.stream_for_launch()));
  }

 private:
  static constexpr std::uint32_t kAlignment = 16;  // all that a tensor is sure to have

  LtObject<cublasLtMatrixLayoutOpaque_t> layout(const Matrices& matrices, std::int64_t rows,
                                                std::int64_t cols) const {
    if (matrices.form != Matrices::Form::kPlain) std::swap(rows, cols);
    return make_lt_object(lt_.cublasLtMatrixLayoutCreate, lt_.cublasLtMatrixLayoutDestroy,
                          blas_type(matrices.tensor.dtype()), cols, rows, matrices.row_stride);
  }

  template <class T>
  void set(cublasLtMatmulDescAttributes_t attribute, T value) const {
    lt_.check(lt_.cublasLtMatmulDescSetAttribute(operation_.get(), attribute,
                                                 static_cast<const void*>(&value), sizeof(T)));
  }

  /// By the heuristic, since timing would choose differently from run to run. For that reason too
  /// it is told the least alignment, and not that of the tensors at hand.
  void choose_algorithm() {
    const auto preference =
        make_lt_object(lt_.cublasLtMatmulPreferenceCreate, lt_.cublasLtMatmulPreferenceDestroy);
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      lt_.check(lt_.cublasLtMatmulPreferenceSetAttribute(preference.get(), attribute, &value,
                                                         sizeof(value)));
    };
    const Tensor& workspace = blas_workspace();
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{workspace.byte_size()});
    // The parts of a split sum stay in float, and are added in a step of their own.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
           std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    for (const auto matrix :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
      prefer(matrix, kAlignment);
    }
    // The heuristic looks only at how this pointer is aligned.
    set<const void*>(CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                     element_at(workspace.data(), DType::kUInt8, kAlignment));
    cublasLtMatmulHeuristicResult_t best{};
    int count = 0;
    const bool is_supported = lt_.accepts(lt_.cublasLtMatmulAlgoGetHeuristic(
        lt_.handle(), operation_.get(), b_.get(), a_.get(), output_.get(), output_.get(),
        preference.get(), 1, &best, &count));
    if (is_supported && count > 0 && best.state == CUBLAS_STATUS_SUCCESS) algorithm_ = best.algo;
  }

  /// What its ReLU makes of NaN is not documented, so each algorithm is tried once on a bias of
  /// NaN.
  bool keeps_nans(BiasedProduct product, const Tensor& output) const {
    Gpu& gpu = Gpu::current();
    const auto name = std::to_array(algorithm_->data);
    auto& verdicts = gpu.tool<std::map<std::remove_const_t<decltype(name)>, bool>>();
    if (const auto known = verdicts.find(name); known != verdicts.end()) return known->second;
    product.bias =
        gpu.to_device(cast(Tensor::of(std::vector<float>(product.sizes.n, NAN)), output.dtype()));
    if (!run(product, output)) return false;
    const Tensor results = cast(gpu.to_host(output), DType::kFloat32);
    return verdicts[name] =
               std::ranges::all_of(results.values<float>(), [](float x) { return std::isnan(x); });
  }

  const CublasLt& lt_ = CublasLt::get();
  LtObject<cublasLtMatmulDescOpaque_t> operation_;
  LtObject<cublasLtMatrixLayoutOpaque_t> a_;
  LtObject<cublasLtMatrixLayoutOpaque_t> b_;
  LtObject<cublasLtMatrixLayoutOpaque_t> output_;
  std::optional<cublasLtMatmulAlgo_t> algorithm_;
};

}  // namespace

bool multiply_with_epilogue(const BiasedProduct& product, const Tensor& output) {
  const std::int64_t largest =
      std::max({product.a.tensor.size(), product.b.tensor.size(), output.size()});
  return std::in_range<int>(largest) && CublasLt::get().library.problem().empty() &&
         EpiloguePlan::find(product, output).run(product, output);
}

}  // namespace headrace::cuda

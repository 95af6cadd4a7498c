#include "ops/cuda/kernels/dnn.h"

#ifdef HEADRACE_CUDNN

#include <cudnn.h>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cuda/runtime/library.h"

namespace headrace::cuda {
namespace {

struct Cudnn {
  static const Cudnn& get() {
    static const Cudnn& cudnn = *new Cudnn;
    return cudnn;
  }

  void check(cudnnStatus_t status) const {
    if (status == CUDNN_STATUS_SUCCESS) return;
    const bool lacks_memory = status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
    fail(lacks_memory ? ErrorCode::kResourceExhausted : ErrorCode::kInternal, "cuDNN failed: {}",
         cudnnGetErrorString(status));
  }
  /// False where cuDNN does not support the problem. Any other failure throws.
  bool accepts(cudnnStatus_t status) const {
    if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) return false;
    check(status);
    return true;
  }

  /// The current stream's own.
  cudnnHandle_t handle() const {
    auto& own = Gpu::current().tool<cudnnHandle_t>();
    if (!own) check(cudnnCreate(&own));
    return own;
  }
  cudnnHandle_t handle_for_launch() const {
    check(cudnnSetStream(handle(), Gpu::current().stream_for_launch()));
    return handle();
  }

  Library library{fmt::format("libcudnn.so.{}", CUDNN_MAJOR)};
  HEADRACE_IMPORT(cudnnCreate);
  HEADRACE_IMPORT(cudnnGetErrorString);
  HEADRACE_IMPORT(cudnnSetStream);
  HEADRACE_IMPORT(cudnnCreateTensorDescriptor);
  HEADRACE_IMPORT(cudnnSetTensor4dDescriptor);
  HEADRACE_IMPORT(cudnnDestroyTensorDescriptor);
  HEADRACE_IMPORT(cudnnCreateFilterDescriptor);
  HEADRACE_IMPORT(cudnnSetFilter4dDescriptor);
  HEADRACE_IMPORT(cudnnDestroyFilterDescriptor);
  HEADRACE_IMPORT(cudnnCreateConvolutionDescriptor);
  HEADRACE_IMPORT(cudnnSetConvolution2dDescriptor);
  HEADRACE_IMPORT(cudnnSetConvolutionGroupCount);
  HEADRACE_IMPORT(cudnnSetConvolutionMathType);
  HEADRACE_IMPORT(cudnnDestroyConvolutionDescriptor);
  HEADRACE_IMPORT(cudnnGetConvolutionForwardAlgorithm_v7);
  HEADRACE_IMPORT(cudnnGetConvolutionForwardWorkspaceSize);
  HEADRACE_IMPORT(cudnnConvolutionForward);
  HEADRACE_IMPORT(cudnnCreatePoolingDescriptor);
  HEADRACE_IMPORT(cudnnSetPooling2dDescriptor);
  HEADRACE_IMPORT(cudnnDestroyPoolingDescriptor);
  HEADRACE_IMPORT(cudnnPoolingForward);
};

template <class T>
using Descriptor = std::unique_ptr<T, cudnnStatus_t (*)(T*)>;

template <class T>
Descriptor<T> make_descriptor(cudnnStatus_t (*create)(T**), cudnnStatus_t (*destroy)(T*)) {
  T* descriptor = nullptr;
  Cudnn::get().check(create(&descriptor));
  return {descriptor, destroy};
}

/// For sizes that `for_each_slice` has checked.
int as_int(std::int64_t size) { return static_cast<int>(size); }

cudnnDataType_t dnn_type(DType dtype) {
  if (is_half(dtype)) return dtype == DType::kFloat16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
  return dtype == DType::kFloat64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
}

cudnnTensorFormat_t dnn_format(const DnnImages& images) {
  return images.channels_first ? CUDNN_TENSOR_NCHW : CUDNN_TENSOR_NHWC;
}

/// Scaling factors are doubles for doubles, and floats for all else.
const void* dnn_one(DType dtype) {
  static constexpr double kDouble = 1;
  static constexpr float kFloat = 1;
  return dtype == DType::kFloat64 ? static_cast<const void*>(&kDouble) : &kFloat;
}
constexpr double kDnnZero = 0;

/// As many images as one call takes.
struct BatchSlice {
  std::int64_t batch;
  Descriptor<cudnnTensorStruct> input;
  Descriptor<cudnnTensorStruct> output;
  const void* from;
  void* to;
};

/// Cuts the batch so that each tensor has fewer than 2^31 elements. False unless all slices
/// succeed.
bool for_each_slice(const DnnImages& images, const Tensor& input, const Tensor& output,
                    const std::function<bool(const BatchSlice&)>& run) {
  constexpr std::int64_t kLimit = std::numeric_limits<int>::max();
  constexpr std::int64_t kAlignedImages = 8;  // start at a multiple of 16 bytes
  const ImageSweep& sweep = images.sweep;
  if (!dnn_obstacle().empty()) return false;
  for (const Sweep& axis : {sweep.rows, sweep.cols}) {
    if (!pads_evenly(axis) || axis.input + 2 * axis.pad_before > kLimit) return false;
  }
  const std::int64_t input_image = input.size() / sweep.batch;
  const std::int64_t output_image = output.size() / sweep.batch;
  std::int64_t step = kLimit / std::max(input_image, output_image);
  if (step < sweep.batch && (input_image | output_image) % kAlignedImages != 0)
    step -= step % kAlignedImages;
  if (step == 0) return false;
  const Cudnn& cudnn = Cudnn::get();
  for (std::int64_t first = 0; first < sweep.batch; first += step) {
    const std::int64_t batch = std::min(step, sweep.batch - first);
    const auto describe = [&](std::int64_t channels, std::int64_t rows, std::int64_t cols) {
      auto tensor =
          make_descriptor(cudnn.cudnnCreateTensorDescriptor, cudnn.cudnnDestroyTensorDescriptor);
      cudnn.check(cudnn.cudnnSetTensor4dDescriptor(tensor.get(), dnn_format(images),
                                                   dnn_type(images.dtype), as_int(batch),
                                                   as_int(channels), as_int(rows), as_int(cols)));
      return tensor;
    };
    if (!run({batch, describe(sweep.channels, sweep.rows.input, sweep.cols.input),
              describe(sweep.output_channels, sweep.rows.output, sweep.cols.output),
              element_at(input.data(), images.dtype, first * input_image),
              element_at(Gpu::address(output), images.dtype, first * output_image)})) {
      return false;
    }
  }
  return true;
}

class Convolution {
 public:
  /// Plans are shared by all nodes on a stream.
  static const Convolution& find(const DnnImages& images, const BatchSlice& slice,
                                 std::int64_t group_channels, bool allows_tf32) {
    constexpr std::size_t kMostPlans = 4096;
    auto& plans = Gpu::current().tool<std::map<std::vector<std::int64_t>, Convolution>>();
    std::vector<std::int64_t> key = {
        static_cast<int>(images.dtype), images.channels_first,        allows_tf32,   slice.batch,
        images.sweep.channels,          images.sweep.output_channels, group_channels};
    for (const Sweep& axis : {images.sweep.rows, images.sweep.cols})
      key.insert(key.end(), {axis.input, axis.taps, axis.stride, axis.dilation, axis.pad_before});
    if (plans.size() == kMostPlans) plans.clear();
    return plans.try_emplace(std::move(key), images, slice, group_channels, allows_tf32)
        .first->second;
  }

  Convolution(const DnnImages& images, const BatchSlice& slice, std::int64_t group_channels,
              bool allows_tf32) {
    const ImageSweep& sweep = images.sweep;
    const Sweep& rows = sweep.rows;
    const Sweep& cols = sweep.cols;
    cudnn_.check(cudnn_.cudnnSetFilter4dDescriptor(
        filter_.get(), dnn_type(images.dtype), dnn_format(images), as_int(sweep.output_channels),
        as_int(group_channels), as_int(rows.taps), as_int(cols.taps)));
    cudnn_.check(cudnn_.cudnnSetConvolution2dDescriptor(
        window_.get(), as_int(rows.pad_before), as_int(cols.pad_before), as_int(rows.stride),
        as_int(cols.stride), as_int(rows.dilation), as_int(cols.dilation), CUDNN_CROSS_CORRELATION,
        dnn_type(widened(images.dtype))));
    cudnn_.check(cudnn_.cudnnSetConvolutionGroupCount(window_.get(),
                                                      as_int(sweep.channels / group_channels)));
    // The default would allow TF32.
    cudnnMathType_t math = is_half(images.dtype) ? CUDNN_TENSOR_OP_MATH : CUDNN_DEFAULT_MATH;
    if (images.dtype == DType::kFloat32 && !allows_tf32) math = CUDNN_FMA_MATH;
    cudnn_.check(cudnn_.cudnnSetConvolutionMathType(window_.get(), math));
    choose_algorithm(slice, math);
  }

  bool run(const BatchSlice& slice, const Tensor& filter) const {
    if (!algorithm_) return false;
    const Tensor workspace =
        Gpu::current().allocate(DType::kUInt8, {static_cast<std::int64_t>(workspace_bytes_)});
    return cudnn_.accepts(cudnn_.cudnnConvolutionForward(
        cudnn_.handle_for_launch(), dnn_one(filter.dtype()), slice.input.get(), slice.from,
        filter_.get(), filter.data(), window_.get(), *algorithm_,
        workspace_bytes_ > 0 ? Gpu::address(workspace) : nullptr, workspace_bytes_, &kDnnZero,
        slice.output.get(), slice.to));
  }

 private:
  /// By cuDNN's heuristics, since timing would choose differently from run to run. Only the matrix
  /// products will do: they are deterministic, whereas a transform also spreads a NaN to outputs
  /// that do not depend on it.
  void choose_algorithm(const BatchSlice& slice, cudnnMathType_t math) {
    constexpr std::size_t kMostWorkspace = std::size_t{1} << 30;
    constexpr std::array kProducts = {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
                                      CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM,
                                      CUDNN_CONVOLUTION_FWD_ALGO_GEMM};
    std::array<cudnnConvolutionFwdAlgoPerf_t, 2 * std::size_t{CUDNN_CONVOLUTION_FWD_ALGO_COUNT}>
        ranked{};
    int count = 0;
    if (!cudnn_.accepts(cudnn_.cudnnGetConvolutionForwardAlgorithm_v7(
            cudnn_.handle(), slice.input.get(), filter_.get(), window_.get(), slice.output.get(),
            static_cast<int>(ranked.size()), &count, ranked.data()))) {
      count = 0;
    }
    cudnn_.check(
        cudnn_.cudnnSetConvolutionMathType(window_.get(), math));  // whatever the ranking tried
    const auto take = [&](cudnnConvolutionFwdAlgo_t algorithm) {
      const cudnnStatus_t status = cudnn_.cudnnGetConvolutionForwardWorkspaceSize(
          cudnn_.handle(), slice.input.get(), filter_.get(), window_.get(), slice.output.get(),
          algorithm, &workspace_bytes_);
      if (status == CUDNN_STATUS_SUCCESS && workspace_bytes_ <= kMostWorkspace)
        algorithm_ = algorithm;
      return algorithm_.has_value();
    };
    for (const cudnnConvolutionFwdAlgoPerf_t& entry : std::span(ranked).first(count)) {
      if (entry.status == CUDNN_STATUS_SUCCESS && entry.determinism == CUDNN_DETERMINISTIC &&
          std::ranges::count(kProducts, entry.algo) > 0 && take(entry.algo)) {
        return;
      }
    }
    for (const cudnnConvolutionFwdAlgo_t algorithm : kProducts) {
      if (take(algorithm)) return;
    }
  }

  const Cudnn& cudnn_ = Cudnn::get();
  Descriptor<cudnnFilterStruct> filter_ =
      make_descriptor(cudnn_.cudnnCreateFilterDescriptor, cudnn_.cudnnDestroyFilterDescriptor);
  Descriptor<cudnnConvolutionStruct> window_ = make_descriptor(
      cudnn_.cudnnCreateConvolutionDescriptor, cudnn_.cudnnDestroyConvolutionDescriptor);
  std::optional<cudnnConvolutionFwdAlgo_t> algorithm_;
  std::size_t workspace_bytes_ = 0;
};

}  // namespace

std::string dnn_obstacle() { return Cudnn::get().library.problem(); }

bool dnn_convolve(const DnnImages& images, const Tensor& input, const Tensor& filter,
                  bool allows_tf32, const Tensor& output) {
  const std::int64_t group_channels = filter.shape()[images.channels_first ? 1 : 3];
  return std::in_range<int>(filter.size()) &&
         for_each_slice(images, input, output, [&](const BatchSlice& slice) {
           return Convolution::find(images, slice, group_channels, allows_tf32).run(slice, filter);
         });
}

bool dnn_pool(const DnnImages& images, const Tensor& input, bool is_max, const Tensor& output) {
  const Sweep& rows = images.sweep.rows;
  const Sweep& cols = images.sweep.cols;
  // Not for windows that may hold nothing but padding, or any amount of it.
  for (const Sweep& axis : {rows, cols}) {
    if (axis.pad_before >= axis.taps || axis.taps > axis.input) return false;
  }
  return for_each_slice(images, input, output, [&](const BatchSlice& slice) {
    const Cudnn& cudnn = Cudnn::get();
    const auto window =
        make_descriptor(cudnn.cudnnCreatePoolingDescriptor, cudnn.cudnnDestroyPoolingDescriptor);
    cudnn.check(cudnn.cudnnSetPooling2dDescriptor(
        window.get(), is_max ? CUDNN_POOLING_MAX : CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING,
        CUDNN_PROPAGATE_NAN, as_int(rows.taps), as_int(cols.taps), as_int(rows.pad_before),
        as_int(cols.pad_before), as_int(rows.stride), as_int(cols.stride)));
    return cudnn.accepts(cudnn.cudnnPoolingForward(
        cudnn.handle_for_launch(), window.get(), dnn_one(images.dtype), slice.input.get(),
        slice.from, &kDnnZero, slice.output.get(), slice.to));
  });
}

}  // namespace headrace::cuda

#else

namespace headrace::cuda {

std::string dnn_obstacle() { return "this build has no cuDNN"; }

bool dnn_convolve(const DnnImages& /*images*/, const Tensor& /*input*/, const Tensor& /*filter*/,
                  bool /*allows_tf32*/, const Tensor& /*output*/) {
  return false;
}

bool dnn_pool(const DnnImages& /*images*/, const Tensor& /*input*/, bool /*is_max*/,
              const Tensor& /*output*/) {
  return false;
}

}  // namespace headrace::cuda

#endif

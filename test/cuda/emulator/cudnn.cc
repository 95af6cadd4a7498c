#ifdef HEADRACE_CUDNN

#include <cmath>

#pragma GCC visibility push(default)  // the back end finds these by name
#include <cudnn.h>
#pragma GCC visibility pop

#include "test/cuda/emulator/numbers.h"

// The cuDNN calls that the back end makes, as they are documented.
namespace headrace::emulated {

/// An image's or a filter's sizes are [n, c, h, w], whatever its format.
struct DnnArray {
  using Position = std::array<int, 4>;

  std::int64_t size() const { return std::int64_t{dims[0]} * dims[1] * dims[2] * dims[3]; }
  std::int64_t index(int n, int c, int h, int w) const {
    return format == CUDNN_TENSOR_NCHW ? ((n * dims[1] + c) * dims[2] + h) * dims[3] + w
                                       : ((n * dims[2] + h) * dims[3] + w) * dims[1] + c;
  }
  bool holds(int h, int w) const { return h >= 0 && h < dims[2] && w >= 0 && w < dims[3]; }
  DType dtype() const {
    if (type == CUDNN_DATA_HALF) return DType::kFloat16;
    if (type == CUDNN_DATA_BFLOAT16) return DType::kBFloat16;
    return type == CUDNN_DATA_DOUBLE ? DType::kFloat64 : DType::kFloat32;
  }
  std::vector<double> read(const void* data) const {
    return read_numbers<double>(dtype(), data, size());
  }
  void write(void* data, const std::function<double(int n, int c, int h, int w)>& value_at) const {
    std::vector<double> values(size());
    for (int i = 0; i < size(); ++i) {
      const int w = i % dims[3];
      const int h = i / dims[3] % dims[2];
      const int c = i / dims[3] / dims[2] % dims[1];
      const int n = i / dims[3] / dims[2] / dims[1];
      values[index(n, c, h, w)] = value_at(n, c, h, w);
    }
    write_numbers(values, dtype(), data);
  }
  cudnnStatus_t check() const {
    return std::ranges::min(dims) > 0 ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
  }

  cudnnTensorFormat_t format;
  cudnnDataType_t type;
  Position dims;
};

struct DnnAxis {
  int position(int at, int tap) const { return at * stride - pad + tap * dilation; }
  int output(int input, int taps) const {
    return 1 + (input + 2 * pad - ((taps - 1) * dilation + 1)) / stride;
  }

  int pad;
  int stride;
  int dilation;
};

namespace {

void require_plain_scaling(const DnnArray& array, const void* alpha, const void* beta) {
  const auto factor = [&](const void* value) {
    return array.type == CUDNN_DATA_DOUBLE ? *static_cast<const double*>(value)
                                           : *static_cast<const float*>(value);
  };
  if (factor(alpha) != 1 || factor(beta) != 0) fault("only plain results are emulated");
}

template <class T>
cudnnStatus_t create_object(T** object) {
  *object = new T{};
  return CUDNN_STATUS_SUCCESS;
}

template <class T>
cudnnStatus_t destroy_object(T* object) {
  delete object;
  return CUDNN_STATUS_SUCCESS;
}

constexpr std::size_t kDnnWorkspaceBytes = 1024;

}  // namespace
}  // namespace headrace::emulated

using namespace headrace::emulated;

struct cudnnContext {
  cudaStream_t stream;
};
struct cudnnTensorStruct {
  DnnArray array;
};
struct cudnnFilterStruct {
  DnnArray array;
};
struct cudnnConvolutionStruct {
  DnnAxis rows;
  DnnAxis cols;
  cudnnDataType_t compute;
  int groups = 1;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;
};
struct cudnnPoolingStruct {
  cudnnPoolingMode_t mode;
  cudnnNanPropagation_t nans;
  int height;
  int width;
  DnnAxis rows;
  DnnAxis cols;
};

const char* cudnnGetErrorString(cudnnStatus_t /*status*/) { return "an emulated error"; }
cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) { return create_object(handle); }
cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* tensor) {
  return create_object(tensor);
}
cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t* filter) {
  return create_object(filter);
}
cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t* conv) {
  return create_object(conv);
}
cudnnStatus_t cudnnCreatePoolingDescriptor(cudnnPoolingDescriptor_t* pooling) {
  return create_object(pooling);
}
cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensor) {
  return destroy_object(tensor);
}
cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t filter) {
  return destroy_object(filter);
}
cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t conv) {
  return destroy_object(conv);
}
cudnnStatus_t cudnnDestroyPoolingDescriptor(cudnnPoolingDescriptor_t pooling) {
  return destroy_object(pooling);
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensor, cudnnTensorFormat_t format,
                                         cudnnDataType_t type, int n, int c, int h, int w) {
  tensor->array = {format, type, {n, c, h, w}};
  return tensor->array.check();
}

cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int k, int c, int h, int w) {
  filter->array = {format, type, {k, c, h, w}};
  return filter->array.check();
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t conv, int pad_h,
                                              int pad_w, int u, int v, int dilation_h,
                                              int dilation_w, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t compute) {
  if (mode != CUDNN_CROSS_CORRELATION) fault("flipped filters are not emulated");
  conv->rows = {pad_h, u, dilation_h};
  conv->cols = {pad_w, v, dilation_w};
  conv->compute = compute;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t conv, int count) {
  conv->groups = count;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t conv, cudnnMathType_t math) {
  conv->math = math;
  return CUDNN_STATUS_SUCCESS;
}

/// The best ones are those that the back end must pass over.
cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(
    cudnnHandle_t /*handle*/, cudnnTensorDescriptor_t /*x*/, cudnnFilterDescriptor_t /*w*/,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t /*y*/, int requested, int* count,
    cudnnConvolutionFwdAlgoPerf_t* results) {
  constexpr std::array kOrder = {CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD,
                                 CUDNN_CONVOLUTION_FWD_ALGO_GEMM,
                                 CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM};
  *count = std::min<int>(requested, kOrder.size());
  for (int i = 0; i < *count; ++i) {
    results[i] = {kOrder[i],
                  i == 1 ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS,
                  -1,
                  kDnnWorkspaceBytes,
                  CUDNN_DETERMINISTIC,
                  conv->math,
                  {}};
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t /*handle*/, cudnnTensorDescriptor_t /*x*/, cudnnFilterDescriptor_t /*w*/,
    cudnnConvolutionDescriptor_t /*window*/, cudnnTensorDescriptor_t /*y*/,
    cudnnConvolutionFwdAlgo_t /*algorithm*/, std::size_t* bytes) {
  *bytes = kDnnWorkspaceBytes;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha,
                                      cudnnTensorDescriptor_t xdesc, const void* x_data,
                                      cudnnFilterDescriptor_t wdesc, const void* w_data,
                                      cudnnConvolutionDescriptor_t conv,
                                      cudnnConvolutionFwdAlgo_t algorithm, void* workspace,
                                      std::size_t bytes, const void* beta,
                                      cudnnTensorDescriptor_t ydesc, void* y_data) {
  const DnnArray x = xdesc->array;
  const DnnArray w = wdesc->array;
  const DnnArray y = ydesc->array;
  const cudnnConvolutionStruct window = *conv;
  const DnnArray::Position output = {x.dims[0], w.dims[0], window.rows.output(x.dims[2], w.dims[2]),
                                     window.cols.output(x.dims[3], w.dims[3])};
  if (y.dims != output || x.dims[1] != w.dims[1] * window.groups ||
      w.dims[0] % window.groups != 0 || x.type != w.type || x.type != y.type ||
      bytes < kDnnWorkspaceBytes ||
      window.compute != (x.type == CUDNN_DATA_DOUBLE ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT)) {
    return CUDNN_STATUS_BAD_PARAM;
  }
  if (algorithm != CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM)
    fault("the wrong algorithm was chosen");
  require_plain_scaling(x, alpha, beta);
  require_on_device(x.dtype(), x_data, x.size());
  require_on_device(y.dtype(), y_data, y.size());
  require_on_device(w.dtype(), w_data, w.size());
  enqueue(handle->stream, [=] {
    std::memset(workspace, kPoison, bytes);
    std::vector image = x.read(x_data);
    std::vector filter = w.read(w_data);
    if (x.type == CUDNN_DATA_FLOAT && window.math != CUDNN_FMA_MATH) {
      for (std::vector<double>* values : {&image, &filter})
        std::ranges::transform(*values, values->begin(), to_tf32);
    }
    y.write(y_data, [&](int n, int k, int p, int q) {
      const int first_channel = k / (w.dims[0] / window.groups) * w.dims[1];
      double sum = 0;
      for (int tap = 0; tap < w.dims[2] * w.dims[3]; ++tap) {
        const int r = tap / w.dims[3];
        const int s = tap % w.dims[3];
        const int row = window.rows.position(p, r);
        const int col = window.cols.position(q, s);
        for (int c = 0; c < w.dims[1] && x.holds(row, col); ++c)
          sum += image[x.index(n, first_channel + c, row, col)] * filter[w.index(k, c, r, s)];
      }
      return sum;
    });
  });
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetPooling2dDescriptor(cudnnPoolingDescriptor_t pooling, cudnnPoolingMode_t mode,
                                          cudnnNanPropagation_t nanopt, int height, int width,
                                          int vertical, int horizontal, int verticalstride,
                                          int horizontalstride) {
  *pooling = {mode,
              nanopt,
              height,
              width,
              {vertical, verticalstride, 1},
              {horizontal, horizontalstride, 1}};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnPoolingForward(cudnnHandle_t handle, cudnnPoolingDescriptor_t pooling,
                                  const void* alpha, cudnnTensorDescriptor_t xdesc,
                                  const void* x_data, const void* beta,
                                  cudnnTensorDescriptor_t ydesc, void* y_data) {
  const DnnArray x = xdesc->array;
  const DnnArray y = ydesc->array;
  const cudnnPoolingStruct window = *pooling;
  const DnnArray::Position output = {x.dims[0], x.dims[1],
                                     window.rows.output(x.dims[2], window.height),
                                     window.cols.output(x.dims[3], window.width)};
  if (y.dims != output || x.type != y.type) return CUDNN_STATUS_BAD_PARAM;
  require_plain_scaling(x, alpha, beta);
  require_on_device(x.dtype(), x_data, x.size());
  require_on_device(y.dtype(), y_data, y.size());
  enqueue(handle->stream, [=] {
    const std::vector image = x.read(x_data);
    y.write(y_data, [&](int n, int c, int p, int q) {
      double best = lowest_finite(x.dtype());  // as seen of cuDNN 9
      double sum = 0;
      int inside = 0;
      for (int tap = 0; tap < window.height * window.width; ++tap) {
        const int row = window.rows.position(p, tap / window.width);
        const int col = window.cols.position(q, tap % window.width);
        if (!x.holds(row, col)) continue;
        const double value = image[x.index(n, c, row, col)];
        if (value > best || (std::isnan(value) && window.nans == CUDNN_PROPAGATE_NAN)) best = value;
        sum += value;
        ++inside;
      }
      if (window.mode == CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING) return sum / inside;
      return window.mode == CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING
                 ? sum / (window.height * window.width)
                 : best;
    });
  });
  return CUDNN_STATUS_SUCCESS;
}

#endif

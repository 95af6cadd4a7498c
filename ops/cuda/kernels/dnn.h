#pragma once

#include "ops/cuda/runtime/gpu.h"
#include "ops/shapes/nn_shapes.h"

// Convolution and pooling on cuDNN, for float32, float64 and 16-bit floats.
namespace headrace::cuda {

/// Why cuDNN cannot be used, or empty. It needs no GPU.
std::string dnn_obstacle();

/// Images that are not empty, and the window that goes over them.
struct DnnImages {
  DType dtype;
  bool channels_first;
  ImageSweep sweep;
};

/// Whether the same padding at both ends, which is all that cuDNN has, gives this sweep.
inline bool pads_evenly(const Sweep& sweep) {
  const std::int64_t slack =
      sweep.input + 2 * sweep.pad_before - (sweep.taps - 1) * sweep.dilation - 1;
  return slack >= 0 && slack / sweep.stride + 1 == sweep.output;
}

// These return false, with `output` unfinished, where cuDNN is missing or cannot do the work.

/// `filter` has its output channels first, and its other axes in the order of an image's.
bool dnn_convolve(const DnnImages& images, const Tensor& input, const Tensor& filter,
                  bool allows_tf32, const Tensor& output);
bool dnn_pool(const DnnImages& images, const Tensor& input, bool is_max, const Tensor& output);

}  // namespace headrace::cuda

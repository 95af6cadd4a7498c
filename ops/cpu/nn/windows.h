#pragma once

#include <headrace/kernel.h>

#include "ops/shapes/nn_shapes.h"

// The work of the 2-D kernels on NHWC images of float or wider, for the 3-D kernels to build on.
namespace headrace::cpu {

/// `dtype` is that of the images before they were widened.
Tensor max_pooled(const KernelContext& context, const ImageSweep& sweep, const Tensor& images,
                  DType dtype);
/// Padding counts neither in the sum nor in the divisor.
Tensor average_pooled(const KernelContext& context, const ImageSweep& sweep, const Tensor& images);

/// The gradient of a convolution's input.
Tensor convolved_back(const KernelContext& context, const ImageSweep& sweep,
                      std::int64_t group_channels, const Tensor& filter, const Tensor& gradient);

}  // namespace headrace::cpu

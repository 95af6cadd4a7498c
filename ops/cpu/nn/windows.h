#pragma once

#include <headrace/kernel.h>

#include "ops/nn/volumes.h"

// The work of the 2-D kernels on NHWC images of float or wider, for the 3-D kernels to build on.
namespace headrace::cpu {

/// `dtype` is that of the images before they were widened.
Tensor max_pooled(const KernelContext& context, const ImageSweep& sweep, const Tensor& images,
                  DType dtype);
/// Padding counts neither in the sum nor in the divisor.
Tensor average_pooled(const KernelContext& context, const ImageSweep& sweep, const Tensor& images);
Tensor average_pooled_back(const KernelContext& context, const ImageSweep& sweep,
                           const Tensor& gradient);

/// The gradient of a convolution's filter.
Tensor weight_gradient(const KernelContext& context, const ImageSweep& sweep,
                       std::int64_t group_channels, const Tensor& images, const Tensor& gradient);
/// The gradient of a convolution's input.
Tensor convolved_back(const KernelContext& context, const ImageSweep& sweep,
                      std::int64_t group_channels, const Tensor& filter, const Tensor& gradient);

/// An input of rank 5 as NDHWC, in its own dtype.
Tensor volume_input(const KernelContext& context, const VolumeWindow& window, int input);
/// From NDHWC to the node's format.
void output_volume(KernelContext& context, const VolumeWindow& window, const Tensor& volumes,
                   DType dtype);

}  // namespace headrace::cpu

#pragma once

#include "ops/cpu/gemm/product.h"
#include "ops/cpu/gemm/weight_cache.h"
#include "ops/shapes/nn_shapes.h"

namespace headrace::cpu {

/// Convolves NHWC images of float or double with a filter of [rows, columns, channels of a group,
/// output channels]. Padding is multiplied like any other zero.
void convolve(const KernelContext& context, const ImageSweep& sweep, const Tensor& images,
              const Tensor& filter, void* out, const Epilogue& epilogue = {},
              WeightCache* cache = nullptr);

/// The same where each channel is a group of its own.
void convolve_depthwise(const KernelContext& context, const ImageSweep& sweep, const Tensor& images,
                        const Tensor& filter, void* out, const Epilogue& epilogue = {});

}  // namespace headrace::cpu

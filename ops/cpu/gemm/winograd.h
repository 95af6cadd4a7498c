#pragma once

#include "ops/cpu/gemm/product.h"
#include "ops/shapes/nn_shapes.h"

// Winograd's F(2x2, 3x3): a tile of 2x2 outputs from 16 products for each pair of channels, not 36.
// Larger tiles save more, but round worse, and let a pixel disturb outputs that it is not under.
namespace headrace::cpu {

/// A 3x3 float filter as 16 right factors. Each panel has its 16 parts one after the other.
struct WinogradFilter {
  explicit WinogradFilter(const Tensor& filter);

  Tensor panels;
};

/// Whether it applies, and there are enough tiles to pay for reading the larger filter.
bool suits_winograd(const ImageSweep& sweep, const Tensor& filter);

/// False if a sum is not finite. The direct way must then tell an infinity from a NaN.
bool convolve_by_winograd(const KernelContext& context, const ImageSweep& sweep,
                          const Tensor& images, const WinogradFilter& filter, void* out,
                          const Epilogue& epilogue);

}  // namespace headrace::cpu

#pragma once

#include "ops/cuda/kernels/blas.h"
#include "ops/nn/fused_products.h"

namespace headrace::cuda {

/// One product of float32 or 16-bit floats, with a bias for each column and then an activation.
struct BiasedProduct {
  Matrices a;
  Matrices b;
  ProductSizes sizes;
  Tensor bias;
  FusedProduct::Activation activation;
  bool allows_tf32;
};

/// Computes it by cuBLASLt into a dense `output`. Returns false, with that unfinished, where the
/// library is missing, offers no algorithm, or would lose a NaN.
bool multiply_with_epilogue(const BiasedProduct& product, const Tensor& output);

}  // namespace headrace::cuda

#pragma once

#include <optional>

#include "ops/cuda/kernels/blas.h"

// Products that read their factors, and write their result, through transposes.
namespace headrace::cuda {

/// A tensor with its axes in another order, and nothing moved.
struct AxesView {
  explicit AxesView(const Tensor& source);
  /// Throws unless `axes` is a permutation of the tensor's.
  AxesView(const Tensor& source, const Dims& axes);

  /// The steps along the axes of a shape of this rank that it is broadcast to.
  Dims broadcast_strides(int rank) const;

  Tensor tensor;
  Shape shape;
  Dims strides;
};

/// A new tensor that is the transpose by `axes` of one of this shape, viewed as that one.
AxesView allocate_transposed(DType dtype, const Shape& shape, const Dims& axes);

/// As BatchMatMulV2's, for ranks of 2 or more. Throws if the shapes do not fit.
Shape batched_product_shape(const Shape& a, const Shape& b);

/// A product in cuBLAS's terms. A factor is copied only where those cannot describe it.
struct ViewedProduct {
  /// Neither factor may be empty. Nothing if a copy would have too many axes.
  static std::optional<ViewedProduct> of(const AxesView& a, const AxesView& b);

  /// `result_axes` must keep the last axis. It writes through them where it can. No value if a copy
  /// would have too many axes.
  Tensor run(const Dims& result_axes, bool allows_tf32) const;
  /// The sizes with a batch that is multiplied by one matrix as just more rows, where it can be.
  ProductSizes sizes_for(const Matrices& output) const;

  Matrices a;
  Matrices b;
  Shape shape;
  std::int64_t depth;
};

}  // namespace headrace::cuda

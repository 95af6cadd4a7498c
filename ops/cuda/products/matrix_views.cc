#include "ops/cuda/products/matrix_views.h"

#include <headrace/shape_rules.h>

#include "ops/cuda/kernels/strided_copy.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/extents.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/nn_shapes.h"
#include "ops/shapes/slices.h"

namespace headrace::cuda {
namespace {

/// The one step that goes through all matrices of the product's batch in order, if there is one.
std::optional<std::int64_t> even_batch_stride(const Dims& strides, const Shape& product) {
  std::int64_t stride = 0;
  std::int64_t count = 1;
  for (int axis = product.rank() - 3; axis >= 0; count *= product[axis--]) {
    if (product[axis] == 1) continue;
    if (count == 1) stride = strides[axis];
    if (strides[axis] != stride * count) return std::nullopt;
  }
  return stride;
}

std::optional<Matrices> matrices_in_place(const AxesView& view, const Shape& product) {
  const std::optional<std::int64_t> stride =
      even_batch_stride(view.broadcast_strides(product.rank()), product);
  if (!stride) return std::nullopt;
  const int row = view.shape.rank() - 2;
  for (const auto& [outer, inner] : {std::pair(row, row + 1), {row + 1, row}}) {
    if (view.shape[inner] != 1 && view.strides[inner] != 1) continue;
    return Matrices{view.tensor,
                    outer == row ? Matrices::Form::kPlain : Matrices::Form::kTransposed,
                    view.shape[outer] == 1 ? view.shape[inner] : view.strides[outer], *stride};
  }
  return std::nullopt;
}

/// A copy keeps adjacent elements adjacent, which is the cheapest kind. No tensor if it fails.
Matrices matrices_of_factor(const AxesView& view, const Shape& product) {
  if (std::optional<Matrices> matrices = matrices_in_place(view, product)) return *matrices;
  const int row = product.rank() - 2;
  Dims strides = view.broadcast_strides(product.rank());
  Shape shape = product;
  shape[row] = view.shape[view.shape.rank() - 2];
  shape.back() = view.shape.back();
  const bool is_flipped = strides[row] == 1;
  if (is_flipped) {
    std::swap(shape[row], shape.back());
    std::swap(strides[row], strides.back());
  }
  return {strided_copy(view.tensor, shape, strides),
          is_flipped ? Matrices::Form::kTransposed : Matrices::Form::kPlain, shape.back(),
          shape[row] * shape.back()};
}

}  // namespace

AxesView::AxesView(const Tensor& source)
    : tensor(source), shape(source.shape()), strides(row_major_strides(shape)) {}

AxesView::AxesView(const Tensor& source, const Dims& axes)
    : tensor(source), shape(transposed_shape(source.shape(), axes)) {
  const Dims own = row_major_strides(source.shape());
  for (const std::int64_t axis : axes) strides.push_back(own[axis]);
}

Dims AxesView::broadcast_strides(int rank) const {
  return View{shape, strides}.broadcast_strides(rank);
}

AxesView allocate_transposed(DType dtype, const Shape& shape, const Dims& axes) {
  const Tensor tensor = Gpu::current().allocate(dtype, transposed_shape(shape, axes));
  Dims inverse = axes;
  for (int axis = 0; axis < axes.size(); ++axis) inverse[axes[axis]] = axis;
  return {tensor, inverse};
}

Shape batched_product_shape(const Shape& a, const Shape& b) {
  const auto batch_of = [](const Shape& shape) { return sub_shape(shape, 0, shape.rank() - 2); };
  const Shape matrix =
      matmul_shape({a[a.rank() - 2], a.back()}, false, {b[b.rank() - 2], b.back()}, false);
  return chained_shape(broadcast_shape(batch_of(a), batch_of(b)), matrix);
}

std::optional<ViewedProduct> ViewedProduct::of(const AxesView& a, const AxesView& b) {
  const Shape shape = batched_product_shape(a.shape, b.shape);
  ViewedProduct product{matrices_of_factor(a, shape), matrices_of_factor(b, shape), shape,
                        a.shape.back()};
  if (!product.a.tensor.has_value() || !product.b.tensor.has_value()) return std::nullopt;
  return product;
}

ProductSizes ViewedProduct::sizes_for(const Matrices& output) const {
  const int row = shape.rank() - 2;
  ProductSizes sizes{extent(shape, 0, row), shape[row], shape.back(), depth};
  const auto is_one_matrix = [&](const Matrices& matrices) {
    return matrices.form == Matrices::Form::kPlain &&
           matrices.stride == sizes.m * matrices.row_stride;
  };
  if (b.stride == 0 && is_one_matrix(a) && is_one_matrix(output))
    sizes.m *= std::exchange(sizes.count, 1);
  return sizes;
}

Tensor ViewedProduct::run(const Dims& result_axes, bool allows_tf32) const {
  const AxesView result = allocate_transposed(a.tensor.dtype(), shape, result_axes);
  if (const std::optional<Matrices> output = matrices_in_place(result, shape)) {
    multiply(a, b, sizes_for(*output), allows_tf32, *output);
    return result.tensor;
  }
  const Matrices dense = matrices_in_place(AxesView(result.tensor.reshaped(shape)), shape).value();
  multiply(a, b, sizes_for(dense), allows_tf32, dense);
  return transposed(dense.tensor, result_axes);
}

}  // namespace headrace::cuda

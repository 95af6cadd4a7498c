#include "ops/shapes/indices.h"

#include <utility>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/schemas.h"

namespace headrace {

Tensor as_int64(const Tensor& indices) {
  if (!contains(kInts, indices.dtype())) fail_unsupported(indices.dtype());
  return cast(indices, DType::kInt64);
}

Tensor checked_indices(const Tensor& indices, std::int64_t limit, std::string_view what) {
  Tensor wide = as_int64(indices);
  for (const std::int64_t index : wide.values<std::int64_t>()) {
    if (index < 0 || index >= limit) reject("{} {} is not in [0, {})", what, index, limit);
  }
  return wide;
}

std::int64_t scalar_index(const Tensor& index, std::string_view what) {
  require_rank(index.shape(), 0, what);
  if (index.dtype() == DType::kInt32) return index.item<std::int32_t>();
  return as_int64(index).item<std::int64_t>();
}

Shape stated_shape(const Tensor& sizes, std::string_view what) {
  require_rank(sizes.shape(), 1, what);
  return filled_shape(to_dims(sizes));
}

Tensor index_vector(DType dtype, const Dims& values) {
  Tensor vector(dtype, {values.size()});
  dispatch(TypeList<std::int32_t, std::int64_t>(), dtype, [&]<class T>() {
    std::ranges::transform(values, vector.mutable_values<T>().begin(), [&](std::int64_t value) {
      if (!std::in_range<T>(value)) reject("{} does not fit in {}", value, to_string(dtype));
      return static_cast<T>(value);
    });
  });
  return vector;
}

std::int64_t dim_sum(std::int64_t a, std::int64_t b) {
  if (a < 0 || b < 0) return kUnknownDim;
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) reject("a dimension of {} + {} is too large", a, b);
  return sum;
}

std::int64_t dim_product(std::int64_t a, std::int64_t b) {
  if (a < 0 || b < 0) return kUnknownDim;
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) reject("a dimension of {} * {} is too large", a, b);
  return product;
}

Shape sub_shape(const Shape& shape, int begin, int end) {
  if (!shape.has_rank()) return shape;
  return Shape(std::span(shape).subspan(begin, end - begin));
}

Shape chained_shape(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return Shape::unknown();
  Shape shape = a;
  for (const std::int64_t dim : b) shape.push_back(dim);
  return shape;
}

Shape shape_after(const Shape& shape, const Shape& prefix, std::string_view what) {
  if (!shape.has_rank() || !prefix.has_rank()) return Shape::unknown();
  if (shape.rank() < prefix.rank() ||
      !sub_shape(shape, 0, prefix.rank()).is_compatible_with(prefix)) {
    reject("the shape of {}, {}, must start with {}", what, to_string(shape), to_string(prefix));
  }
  return sub_shape(shape, prefix.rank(), shape.rank());
}

Shape with_rows(Shape shape, std::int64_t rows, std::string_view what) {
  require_least_rank(shape, 1, what);
  if (shape.has_rank()) shape[0] = rows;
  return shape;
}

Shape same_rank(const Shape& shape) {
  return shape.has_rank() ? Shape::of_rank(shape.rank()) : shape;
}

Shape listed_shape(const Node& node, int input) {
  if (const auto dims = constant_dims(node, input)) return filled_shape(*dims);
  return computed_shape(node.inputs[input]);
}

void require_least_rank(const Shape& shape, int rank, std::string_view what) {
  if (shape.has_rank() && shape.rank() < rank)
    reject("{} must have at least rank {}, but has shape {}", what, rank, to_string(shape));
}

}  // namespace headrace

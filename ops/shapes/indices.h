#pragma once

#include <string_view>

#include <headrace/node.h>

// Reading integer inputs, and arithmetic on dimensions that may be unknown.
namespace headrace {

/// A tensor of any integer dtype as int64.
Tensor as_int64(const Tensor& indices);
/// The same, but throws unless all are in [0, limit).
Tensor checked_indices(const Tensor& indices, std::int64_t limit, std::string_view what = "index");
/// The value of an integer scalar.
std::int64_t scalar_index(const Tensor& index, std::string_view what);
/// The shape that a vector of sizes lists.
Shape stated_shape(const Tensor& sizes, std::string_view what);
/// A vector of `dtype`, which must be int32 or int64 and hold the values.
Tensor index_vector(DType dtype, const Dims& values);

/// Unknown if either is. These throw on overflow.
std::int64_t dim_sum(std::int64_t a, std::int64_t b);
std::int64_t dim_product(std::int64_t a, std::int64_t b);

/// The dimensions of `shape` from `begin` up to `end`.
Shape sub_shape(const Shape& shape, int begin, int end);
/// The dimensions of `a`, then those of `b`.
Shape chained_shape(const Shape& a, const Shape& b);
/// What follows `prefix` in `shape`. Throws unless `shape` starts with it.
Shape shape_after(const Shape& shape, const Shape& prefix, std::string_view what);
/// `shape` with another first dimension. Throws if it is a scalar's.
Shape with_rows(Shape shape, std::int64_t rows, std::string_view what);
/// As many unknown dimensions as `shape` has.
Shape same_rank(const Shape& shape);
/// The shape that an input lists, as far as it is known.
Shape listed_shape(const Node& node, int input);

void require_least_rank(const Shape& shape, int rank, std::string_view what);

}  // namespace headrace

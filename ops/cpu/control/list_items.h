#pragma once

#include <headrace/kernel.h>

#include "ops/cpu/base/pooled_vector.h"

// What tensor lists and tensor arrays do with their items. One without a value stands for zeros.
namespace headrace::cpu {

using ListItems = PooledVector<Tensor>;

/// Throws if a list cannot be this long.
std::size_t checked_length(std::int64_t length);
/// Throws unless it is in [0, length).
std::size_t checked_position(std::int64_t index, std::size_t length);

void check_item_dtype(DType held, DType used);

/// What `shape` and the items that have values say of every item's shape. Throws if they disagree.
Shape common_item_shape(const ListItems& items, Shape shape);

/// Gives one tensor of zeros for many items of a kind, which may be too many to have one each.
class ZeroItems {
 public:
  /// Throws unless the shape is fully known.
  const Tensor& of(DType dtype, const Shape& shape);

 private:
  Tensor last_;
};

/// For the destructor of what holds items. A loop can put each container into the next, and this
/// frees such a chain without recursion.
void let_go_of(Tensor& item) noexcept;

Tensor stacked_items(const ListItems& items, DType dtype, const Shape& item_shape);
ListItems unstacked_items(const Tensor& tensor);

/// Outputs the items joined along their first axis, and then their lengths. `row_shape` is what is
/// known of the other axes. Every item must have a value.
void output_joined_items(KernelContext& context, const ListItems& items, DType dtype,
                         Shape row_shape);
ListItems split_items(const Tensor& tensor, const Tensor& lengths);

/// Throws unless the shapes are equal.
Tensor sum_of_items(const KernelContext& context, const Tensor& a, const Tensor& b);

}  // namespace headrace::cpu

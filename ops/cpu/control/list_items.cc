#include "ops/cpu/control/list_items.h"

#include "core/elements.h"
#include "core/fail.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/elementwise/broadcast.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {
namespace {

Shape without_first_axis(const Tensor& tensor) {
  if (tensor.rank() == 0) reject("a scalar has no rows");
  return Shape(std::span(tensor.shape()).subspan(1));
}

Tensor part_from(const Tensor& whole, std::int64_t first, const Shape& shape) {
  Tensor part(whole.dtype(), shape);
  copy_elements(whole.dtype(), element_at(whole.data(), whole.dtype(), first), part.mutable_data(),
                part.size());
  return part;
}

void append_item(Tensor& whole, std::int64_t& offset, const Tensor& item) {
  copy_elements(item.dtype(), item.data(), element_at(whole.mutable_data(), item.dtype(), offset),
                item.size());
  offset += item.size();
}

}  // namespace

std::size_t checked_length(std::int64_t length) {
  constexpr std::int64_t kMostItems = 1 << 24;  // even an unset one takes 144 bytes
  if (length < 0) reject("a list cannot have {} items", length);
  if (length > kMostItems)
    fail(ErrorCode::kResourceExhausted, "a list can have {} items, not {}", kMostItems, length);
  return static_cast<std::size_t>(length);
}

std::size_t checked_position(std::int64_t index, std::size_t length) {
  if (index < 0 || std::cmp_greater_equal(index, length))
    reject("index {} is not among the list's {} items", index, length);
  return static_cast<std::size_t>(index);
}

void check_item_dtype(DType held, DType used) {
  if (held != used) reject("the list holds {}, not {}", to_string(held), to_string(used));
}

Shape common_item_shape(const ListItems& items, Shape shape) {
  for (const Tensor& item : items) {
    if (item.has_value() && item.shape() != shape) shape = shape.merged_with(item.shape());
  }
  return shape;
}

const Tensor& ZeroItems::of(DType dtype, const Shape& shape) {
  if (!shape.is_fully_known())
    reject("an item was never set, and its shape {} is not known", to_string(shape));
  if (last_.dtype() != dtype || last_.shape() != shape || !last_.has_value())
    last_ = Tensor::zeros(dtype, shape);
  return last_;
}

void let_go_of(Tensor& item) noexcept {
  thread_local std::vector<Tensor>* put_off = nullptr;
  if (!is_handle(item.dtype())) return;
  if (put_off) {
    try {
      put_off->push_back(std::move(item));
    } catch (const std::bad_alloc&) {
      item.clear();
    }
    return;
  }
  std::vector<Tensor> rest;
  put_off = &rest;
  item.clear();
  while (!rest.empty()) {
    const Tensor next = std::move(rest.back());
    rest.pop_back();
  }
  put_off = nullptr;
}

Tensor stacked_items(const ListItems& items, DType dtype, const Shape& item_shape) {
  Shape shape = common_item_shape(items, item_shape);
  const bool has_gaps = items.empty() || !std::ranges::all_of(items, &Tensor::has_value);
  const Tensor zeros = has_gaps ? ZeroItems().of(dtype, shape) : Tensor();
  shape.insert(0, std::ssize(items));
  Tensor whole(dtype, shape);
  std::int64_t offset = 0;
  for (const Tensor& item : items) append_item(whole, offset, item.has_value() ? item : zeros);
  return whole;
}

ListItems unstacked_items(const Tensor& tensor) {
  const Shape shape = without_first_axis(tensor);
  ListItems items(checked_length(tensor.shape()[0]));
  const std::int64_t size = shape.num_elements();
  for (std::int64_t i = 0; i < std::ssize(items); ++i)
    items[i] = part_from(tensor, i * size, shape);
  return items;
}

void output_joined_items(KernelContext& context, const ListItems& items, DType dtype,
                         Shape row_shape) {
  Tensor lengths(DType::kInt64, {std::ssize(items)});
  std::int64_t rows = 0;
  for (std::size_t i = 0; i < items.size(); ++i) {
    row_shape = row_shape.merged_with(without_first_axis(items[i]));
    lengths.mutable_values<std::int64_t>()[i] = items[i].shape()[0];
    rows = dim_sum(rows, items[i].shape()[0]);
  }
  if (!row_shape.is_fully_known())
    reject("the list is empty, and the shape {} of its rows is not known", to_string(row_shape));
  row_shape.insert(0, rows);
  Tensor& whole = context.allocate_output(0, dtype, row_shape);
  std::int64_t offset = 0;
  for (const Tensor& item : items) append_item(whole, offset, item);
  context.set_output(1, std::move(lengths));
}

ListItems split_items(const Tensor& tensor, const Tensor& lengths) {
  require_rank(lengths.shape(), 1, "the lengths");
  const std::int64_t row_size = without_first_axis(tensor).num_elements();
  const std::int64_t rows = tensor.shape()[0];
  ListItems items;
  items.reserve(checked_length(lengths.size()));
  std::int64_t row = 0;
  Shape shape = tensor.shape();
  for (const std::int64_t length : lengths.values<std::int64_t>()) {
    if (length < 0 || length > rows - row) break;
    shape[0] = length;
    items.push_back(part_from(tensor, std::exchange(row, row + length) * row_size, shape));
  }
  if (row != rows || std::ssize(items) != lengths.size())
    reject("the lengths {} do not divide {} rows", to_string(lengths), rows);
  return items;
}

Tensor sum_of_items(const KernelContext& context, const Tensor& a, const Tensor& b) {
  Tensor sum(a.dtype(), a.shape().merged_with(b.shape()));
  run_broadcast(context, find_loop("AddV2", a.dtype()), std::array{&a, &b}, a.dtype(), sum.shape(),
                sum.mutable_data());
  return sum;
}

}  // namespace headrace::cpu

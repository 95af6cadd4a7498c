#include <numeric>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/sparse/sparse_io.h"

namespace headrace::cpu {

void add_densifying_kernels(Device& device);
void add_sparse_layout_kernels(Device& device);
void add_sparse_arithmetic_kernels(Device& device);
void add_sparse_reduction_kernels(Device& device);
void add_sparse_count_kernels(Device& device);
void add_sparse_comparison_kernels(Device& device);
void add_cross_kernels(Device& device);
void add_ragged_kernels(Device& device);

Sparse sparse_input(const KernelContext& context, int first, int stride) {
  Sparse sparse{context.input(first), context.input(first + stride),
                context.input(first + 2 * stride)};
  sparse.check();
  return sparse;
}

void output_sparse(KernelContext& context, Sparse sparse, int first, int stride) {
  context.set_output(first, std::move(sparse.indices));
  context.set_output(first + stride, std::move(sparse.values));
  context.set_output(first + 2 * stride, std::move(sparse.shape));
}

Tensor picked_rows(const Tensor& tensor, Int64s rows) {
  Shape shape = tensor.shape();
  shape[0] = std::ssize(rows);
  Tensor picked(tensor.dtype(), shape);
  const std::int64_t width = extent(shape, 1, shape.rank());
  dispatch_storage(tensor.dtype(), [&]<class T>() {
    const T* const from = static_cast<const T*>(tensor.data());
    T* to = static_cast<T*>(picked.mutable_data());
    for (const std::int64_t row : rows) {
      for (std::int64_t i = 0; i < width; ++i) *to++ = from[row * width + i];
    }
  });
  return picked;
}

Tensor joined_rows(std::span<const Tensor> parts) {
  const DType dtype = parts[0].dtype();
  Shape shape = parts[0].shape();
  for (const Tensor& part : parts.subspan(1)) shape[0] += part.shape()[0];
  Tensor joined(dtype, shape);
  for (void* to = joined.mutable_data(); const Tensor& part : parts) {
    copy_elements(dtype, part.data(), to, part.size());
    to = element_at(to, dtype, part.size());
  }
  return joined;
}

EntryList row_major_order(const KernelContext& context, const Tensor& indices) {
  const std::int64_t* const all = indices.values<std::int64_t>().data();
  const std::int64_t rank = indices.shape()[1];
  const auto is_before = [&](std::int64_t a, std::int64_t b) {
    context.cancellation().check(5);
    return std::ranges::lexicographical_compare(Int64s(all + a * rank, rank),
                                                Int64s(all + b * rank, rank));
  };
  EntryList order(indices.shape()[0]);
  std::iota(order.begin(), order.end(), 0);
  if (!std::ranges::is_sorted(order, is_before)) std::ranges::stable_sort(order, is_before);
  return order;
}

EntryList group_starts(const Tensor& rows, int columns) {
  const std::int64_t width = extent(rows.shape(), 1, rows.rank());
  const std::int64_t* row = rows.values<std::int64_t>().data();
  EntryList starts;
  for (std::int64_t i = 0; i < rows.shape()[0]; ++i, row += width) {
    if (i == 0 || std::mismatch(row, row + columns, row - width).first != row + columns)
      starts.push_back(i);
  }
  starts.push_back(rows.shape()[0]);
  return starts;
}

EntryList row_ids_of(Int64s splits) {
  EntryList ids(splits.back());
  for (std::int64_t row = 0; row + 1 < std::ssize(splits); ++row)
    std::fill(ids.begin() + splits[row], ids.begin() + splits[row + 1], row);
  return ids;
}

void add_sparse_kernels(Device& device) {
  add_densifying_kernels(device);
  add_sparse_layout_kernels(device);
  add_sparse_arithmetic_kernels(device);
  add_sparse_reduction_kernels(device);
  add_sparse_count_kernels(device);
  add_sparse_comparison_kernels(device);
  add_cross_kernels(device);
  add_ragged_kernels(device);
}

}  // namespace headrace::cpu

#include <numeric>

#include <headrace/shape_rules.h>

#include "core/elements.h"
#include "core/fail.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/ragged/ragged_io.h"
#include "ops/cpu/sparse/sparse_io.h"
#include "ops/ragged/dense_shape.h"
#include "ops/shapes/indices.h"

// Ragged tensors to dense ones and to sparse ones.
namespace headrace::cpu {
namespace {

std::int64_t longest_row(Int64s splits) {
  std::int64_t longest = 0;
  for (std::size_t row = 1; row < splits.size(); ++row)
    longest = std::max(longest, splits[row] - splits[row - 1]);
  return longest;
}

Ragged partitioned_input(const KernelContext& context, std::span<const Partition> kinds) {
  Ragged ragged{{}, context.input(1)};
  std::int64_t rows = 0;
  for (int input = 3; const Partition kind : kinds) {
    Tensor partition = as_int64(context.input(input++));
    if (kind == Partition::kFirstDimSize) {
      rows = partition.item<std::int64_t>();
      continue;
    }
    if (kind == Partition::kValueRowIds) partition = splits_of_row_ids(partition, rows);
    rows = partition.size() == 0 ? 0 : partition.values<std::int64_t>().back();
    ragged.splits.push_back(std::move(partition));
  }
  ragged.check();
  return ragged;
}

/// The default as a single value, or else as a whole item.
Tensor padding_item(const Tensor& given, const Shape& item) {
  if (given.rank() > item.rank() || broadcast_shape(given.shape(), item) != item) {
    reject("a default of shape {} does not broadcast to the items, of shape {}",
           to_string(given.shape()), to_string(item));
  }
  if (given.size() == 1) return given;
  Dims strides = row_major_strides(given.shape());
  for (int axis = 0; axis < given.rank(); ++axis) strides[axis] *= given.shape()[axis] == 1 ? 0 : 1;
  while (strides.size() < item.rank()) strides.insert(0, 0);
  Tensor whole(given.dtype(), item);
  gather_strided(given.dtype(), given.data(), item, strides, 0, whole.size(), whole.mutable_data());
  return whole;
}

/// Writes each element of a dense tensor once, in order.
struct RaggedPadder {
  /// An axis of the output from these rows of a level, as far as they go and fit.
  void write(int level, std::int64_t begin, std::int64_t end) {
    const DType dtype = padding.dtype();
    const std::int64_t rows = std::min(end - begin, shape[level]);
    if (level == ragged.depth()) {
      const std::int64_t size = rows * strides[level];
      copy_elements(dtype, element_at(ragged.values.data(), dtype, begin * strides[level]), to,
                    size);
      to = element_at(to, dtype, size);
    } else {
      const Int64s splits = ragged.level(level);
      for (std::int64_t row = begin; row < begin + rows; ++row)
        write(level + 1, splits[row], splits[row + 1]);
    }
    const std::int64_t left = (shape[level] - rows) * strides[level];
    if (padding.size() == 1) {
      fill_elements(dtype, padding.data(), to, left);
    } else {
      gather_strided(dtype, padding.data(), {left / padding.size(), padding.size()}, {0, 1}, 0,
                     left, to);
    }
    to = element_at(to, dtype, left);
    cancellation.check(shape[level]);
  }

  const Ragged& ragged;
  const Tensor& padding;
  const Shape& shape;
  Dims strides;
  void* to;
  Cancellation& cancellation;
};

Kernel make_ragged_to_tensor(const KernelSetup& setup) {
  return [kinds = partition_kinds(setup.node)](KernelContext& context) {
    const Ragged ragged = partitioned_input(context, kinds);
    Shape shape = padded_ragged_shape(wanted_dense_shape(context.input(0)), ragged.values.shape(),
                                      ragged.depth());
    for (int axis = 0; axis <= ragged.depth(); ++axis) {
      if (shape[axis] == kUnknownDim)
        shape[axis] = axis == 0 ? ragged.rows(0) : longest_row(ragged.level(axis - 1));
    }
    const Tensor padding = padding_item(context.input(2), ragged.item_shape());
    Tensor& dense = context.allocate_output(0, padding.dtype(), shape);
    if (dense.size() == 0) return;
    RaggedPadder{ragged,
                 padding,
                 shape,
                 row_major_strides(shape),
                 dense.mutable_data(),
                 context.cancellation()}
        .write(0, 0, ragged.rows(0));
  };
}

void write_matrix_indices(Int64s splits, std::int64_t* to) {
  for (std::int64_t row = 0; row + 1 < std::ssize(splits); ++row) {
    for (std::int64_t column = 0, end = splits[row + 1] - splits[row]; column < end; ++column) {
      *to++ = row;
      *to++ = column;
    }
  }
}

void write_nested_indices(const KernelContext& context, const Ragged& ragged, const Dims& dims,
                          std::int64_t* to) {
  const int depth = ragged.depth();
  Dims rows = Dims::filled(depth + 1, 0);  // the row of each level that the item is in
  Dims index = Dims::filled(dims.size(), 0);
  for (std::int64_t item = 0; item < ragged.rows(depth); ++item) {
    rows[depth] = item;
    for (int level = depth - 1; level >= 0; --level) {
      const Int64s splits = ragged.level(level);
      while (splits[rows[level] + 1] <= rows[level + 1]) ++rows[level];
      index[level + 1] = rows[level + 1] - splits[rows[level]];
    }
    index[0] = rows[0];
    for (int axis = dims.size(); axis > depth;) {
      for (const std::int64_t at : index) *to++ = at;
      for (axis = dims.size() - 1; axis > depth && ++index[axis] == dims[axis]; --axis)
        index[axis] = 0;
    }
    context.cancellation().check(4 * dims.size());
  }
}

}  // namespace

Tensor splits_of_row_ids(const Tensor& ids, std::int64_t rows) {
  require_rank(ids.shape(), 1, "row ids");
  if (rows < 0) reject("the number of rows is {}", rows);
  Tensor splits = Tensor::zeros(DType::kInt64, {dim_sum(rows, 1)});
  const auto ends = splits.mutable_values<std::int64_t>().subspan(1);
  for (std::int64_t last = 0; const std::int64_t id : ids.values<std::int64_t>()) {
    if (id < last || id >= rows) reject("row ids must rise within [0, {}), unlike {}", rows, id);
    ++ends[last = id];
  }
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  return splits;
}

Sparse ragged_as_sparse(const KernelContext& context, const Ragged& ragged) {
  const int depth = ragged.depth();
  Dims dims = {ragged.rows(0)};
  for (int level = 0; level < depth; ++level) dims.push_back(longest_row(ragged.level(level)));
  for (const std::int64_t dim : ragged.item_shape()) dims.push_back(dim);
  const std::int64_t count = ragged.values.size();
  Tensor indices(DType::kInt64, {count, dims.size()});
  std::int64_t* to = indices.mutable_values<std::int64_t>().data();
  if (dims.size() == 2) {
    write_matrix_indices(ragged.level(0), to);
  } else if (count > 0) {
    write_nested_indices(context, ragged, dims, to);
  }
  return {std::move(indices), ragged.values.reshaped({count}), index_vector(DType::kInt64, dims)};
}

void add_ragged_conversion_kernels(Device& device) {
  device.add("RaggedTensorToTensor", make_ragged_to_tensor);
  device.add_simple("RaggedTensorToSparse", [](KernelContext& context) {
    output_sparse(context,
                  ragged_as_sparse(context, ragged_input(context, context.input_count() - 1)));
  });
}

}  // namespace headrace::cpu

#include <numeric>

#include <headrace/shape_rules.h>

#include "core/elements.h"
#include "core/fail.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/ragged/ragged_io.h"
#include "ops/ragged/dense_shape.h"
#include "ops/shapes/indices.h"

// Ragged tensors to dense ones, to sparse ones, and to and from variants.
namespace headrace::cpu {
namespace {

std::int64_t longest_row(Int64s splits) {
  std::int64_t longest = 0;
  for (std::size_t row = 1; row < splits.size(); ++row)
    longest = std::max(longest, splits[row] - splits[row - 1]);
  return longest;
}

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

void ragged_to_sparse(KernelContext& context) {
  const Ragged ragged = ragged_input(context, context.input_count() - 1);
  const int depth = ragged.depth();
  Dims dims = {ragged.rows(0)};
  for (int level = 0; level < depth; ++level) dims.push_back(longest_row(ragged.level(level)));
  for (const std::int64_t dim : ragged.item_shape()) dims.push_back(dim);
  const std::int64_t count = ragged.values.size();
  auto* to = static_cast<std::int64_t*>(
      context.allocate_output(0, DType::kInt64, {count, dims.size()}).mutable_data());
  Dims rows = Dims::filled(depth + 1, 0);  // the row of each level that the item is in
  Dims index = Dims::filled(dims.size(), 0);
  for (std::int64_t item = 0; count > 0 && item < ragged.rows(depth); ++item) {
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
  context.set_output(1, ragged.values.reshaped({count}));
  context.set_output(2, index_vector(DType::kInt64, dims));
}

/// A copy of one row, which has a level less.
Ragged ragged_row(const Ragged& ragged, std::int64_t row) {
  Ragged part;
  std::int64_t begin = row;
  std::int64_t end = row + 1;
  for (int level = 0; level < ragged.depth(); ++level) {
    const Int64s splits = ragged.level(level).subspan(begin, end - begin + 1);
    begin = splits.front();
    end = splits.back();
    if (level == 0) continue;
    Tensor& copy = part.splits.emplace_back(DType::kInt64, Shape{std::ssize(splits)});
    std::ranges::transform(splits, copy.mutable_values<std::int64_t>().begin(),
                           [&](std::int64_t split) { return split - begin; });
  }
  const DType dtype = ragged.values.dtype();
  Shape shape = ragged.item_shape();
  const std::int64_t first = begin * shape.num_elements();
  if (ragged.depth() > 0) shape.insert(0, end - begin);
  part.values = Tensor(dtype, shape);
  copy_elements(dtype, element_at(ragged.values.data(), dtype, first), part.values.mutable_data(),
                part.values.size());
  return part;
}

Kernel make_ragged_to_variant(const KernelSetup& setup) {
  return [is_batch = setup.node.attr<bool>("batched_input")](KernelContext& context) {
    Ragged ragged = ragged_input(context, context.input_count() - 1);
    if (!is_batch) {
      for (Tensor& splits : ragged.splits) splits = splits.owned();
      ragged.values = ragged.values.owned();
      return context.set_output(0,
                                Tensor::holding(DType::kVariant, pack_ragged(std::move(ragged))));
    }
    require_least_rank(ragged.values.shape(), 1, "a batch");
    auto* handles = static_cast<Handle*>(
        context.allocate_output(0, DType::kVariant, {ragged.rows(0)}).mutable_data());
    for (std::int64_t row = 0; row < ragged.rows(0); ++row) {
      handles[row] = pack_ragged(ragged_row(ragged, row));
      context.cancellation().check(100);
    }
  };
}

/// Dense tensors of one shape, where the result is to have no ragged axis.
Tensor stack_dense_variants(const Tensor& variants) {
  const auto* handles = static_cast<const Handle*>(variants.data());
  Tensor stacked;
  for (std::int64_t i = 0; i < variants.size(); ++i) {
    const Ragged* part = packed_ragged(handles[i]);
    if (!part || part->depth() > 0) reject("a variant holds no dense tensor");
    const Tensor& row = part->values;
    const Shape shape = chained_shape(variants.shape(), row.shape());
    if (i == 0) stacked = Tensor(row.dtype(), shape);
    if (row.dtype() != stacked.dtype() || shape != stacked.shape())
      reject("tensor {} differs from the first, but the result has no ragged axis", i);
    copy_elements(row.dtype(), row.data(),
                  element_at(stacked.mutable_data(), row.dtype(), i * row.size()), row.size());
  }
  return stacked;
}

Ragged empty_ragged(const Shape& outer, int depth, DType dtype) {
  Ragged empty{{}, Tensor(dtype, {0})};
  for (int axis = 1; axis <= depth; ++axis) {
    const bool is_outer = axis < outer.rank();
    empty.splits.push_back(
        even_splits(is_outer ? extent(outer, 0, axis) : 0, is_outer ? outer[axis] : 0));
  }
  return empty;
}

Kernel make_ragged_from_variant(const KernelSetup& setup) {
  const Node& node = setup.node;
  return [held_depth = node.attr<std::int64_t>("input_ragged_rank"),
          depth = static_cast<int>(node.outputs.size()) - 1, dtype = node.outputs.back().dtype,
          splits_dtype = node.attr<DType>("Tsplits")](KernelContext& context) {
    const Tensor& variants = context.input(0);
    const bool is_dense = depth == 0 && held_depth <= 0;
    if (!is_dense &&
        (held_depth == -1 ? depth < variants.rank() : depth != held_depth + variants.rank())) {
      reject("variants of shape {} do not give a ragged rank of {}", to_string(variants.shape()),
             depth);
    }
    Ragged ragged = variants.size() == 0              ? empty_ragged(variants.shape(), depth, dtype)
                    : is_dense && variants.rank() > 0 ? Ragged{{}, stack_dense_variants(variants)}
                                                      : unpack_ragged(variants);
    if (ragged.depth() != depth || ragged.values.dtype() != dtype) {
      reject("the variants hold {} of ragged rank {}, but {} of ragged rank {} is expected",
             to_string(ragged.values.dtype()), ragged.depth(), to_string(dtype), depth);
    }
    output_ragged(context, std::move(ragged), splits_dtype);
  };
}

}  // namespace

void add_ragged_conversion_kernels(Device& device) {
  device.add("RaggedTensorToTensor", make_ragged_to_tensor);
  device.add_simple("RaggedTensorToSparse", ragged_to_sparse);
  device.add("RaggedTensorToVariant", make_ragged_to_variant);
  device.add("RaggedTensorFromVariant", make_ragged_from_variant);
}

}  // namespace headrace::cpu

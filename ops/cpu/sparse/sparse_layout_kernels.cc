#include "core/elements.h"
#include "core/fail.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/sparse/sparse_io.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

// The kernels that move a sparse tensor's entries, whatever their values.
namespace headrace::cpu {
namespace {

void reorder_sparse(KernelContext& context) {
  const Sparse sparse = sparse_input(context, 0);
  const EntryList order = row_major_order(context, sparse.indices);
  context.set_output(0, picked_rows(sparse.indices, order));
  context.set_output(1, picked_rows(sparse.values, order));
}

void reshape_sparse(KernelContext& context) {
  const Tensor& indices = context.input(0);
  require_rank(indices.shape(), 2, "the indices");
  for (const int input : {1, 2}) require_rank(context.input(input).shape(), 1, "a shape");
  const Shape from = filled_shape(to_dims(context.input(1)));
  if (indices.shape()[1] != from.rank())
    reject("indices of shape {} do not index the shape {}", to_string(indices.shape()),
           to_string(from));
  const Shape to = reshaped_shape(from, to_dims(context.input(2)));
  context.set_output(1, index_vector(DType::kInt64, to));
  if (to == from) return context.set_output(0, indices);
  const std::int64_t count = indices.shape()[0];
  if (count > 0 && from.num_elements() == 0) reject("the shape {} has no entries", to_string(from));
  auto* result = static_cast<std::int64_t*>(
      context.allocate_output(0, DType::kInt64, {count, to.rank()}).mutable_data());
  const Int64s all = indices.values<std::int64_t>();
  for (std::int64_t entry = 0; to.rank() > 0 && entry < count; ++entry, result += to.rank()) {
    std::int64_t offset = dense_offset(all.subspan(entry * from.rank(), from.rank()), from);
    for (int axis = to.rank() - 1; axis > 0; offset /= to[axis--]) result[axis] = offset % to[axis];
    result[0] = offset;
    context.cancellation().check(5 * to.rank());
  }
}

Kernel make_sparse_concat(const KernelSetup& setup) {
  return [wanted_axis = setup.node.attr<std::int64_t>("concat_dim")](KernelContext& context) {
    const int count = context.input_count() / 3;
    std::vector<Tensor> indices;
    std::vector<Tensor> values;
    Shape shape;
    for (int i = 0; i < count; ++i) {
      Sparse part = sparse_input(context, i, count);
      const int axis = normalize_axis(wanted_axis, part.rank());
      const std::int64_t shift = i == 0 || axis >= shape.rank() ? 0 : shape[axis];
      shape = i == 0 ? Shape(part.dims()) : concatenated_shape(shape, Shape(part.dims()), axis);
      const auto all = part.indices.mutable_values<std::int64_t>();
      for (std::size_t at = axis; at < all.size(); at += part.rank()) all[at] += shift;
      indices.push_back(std::move(part.indices));
      values.push_back(std::move(part.values));
    }
    const Tensor joined = joined_rows(indices);
    const EntryList order = row_major_order(context, joined);
    output_sparse(context, {picked_rows(joined, order), picked_rows(joined_rows(values), order),
                            index_vector(DType::kInt64, shape)});
  };
}

/// These entries, as seen from `start`.
Sparse sparse_window(const Sparse& sparse, Int64s entries, const Dims& start, const Dims& size) {
  Sparse window{picked_rows(sparse.indices, entries), picked_rows(sparse.values, entries),
                index_vector(DType::kInt64, size)};
  std::int64_t* index = window.indices.mutable_values<std::int64_t>().data();
  for (std::size_t entry = 0; entry < entries.size(); ++entry) {
    for (const std::int64_t first : start) *index++ -= first;
  }
  return window;
}

void slice_sparse(KernelContext& context) {
  const Sparse sparse = sparse_input(context, 0);
  for (const int input : {3, 4}) {
    if (context.input(input).shape() != sparse.shape.shape())
      reject("the start and the size must be vectors of length {}", sparse.rank());
  }
  const Dims start = to_dims(context.input(3));
  Dims size = to_dims(context.input(4));
  for (int axis = 0; axis < sparse.rank(); ++axis) {
    if (start[axis] < 0 || size[axis] < 0) reject("a slice's start and size cannot be negative");
    size[axis] = std::min(size[axis], std::max<std::int64_t>(0, sparse.dims()[axis] - start[axis]));
  }
  EntryList entries;
  for (std::int64_t entry = 0; entry < sparse.count(); ++entry) {
    bool is_inside = true;
    for (int axis = 0; const std::int64_t at : sparse.index(entry)) {
      is_inside = is_inside && at >= start[axis] && at - start[axis] < size[axis];
      ++axis;
    }
    if (is_inside) entries.push_back(entry);
  }
  output_sparse(context, sparse_window(sparse, entries, start, size));
}

/// The first parts are one longer than the others, where the axis does not divide evenly.
Kernel make_sparse_split(const KernelSetup& setup) {
  return [count = static_cast<int>(setup.node.outputs.size() / 3)](KernelContext& context) {
    const Sparse sparse = sparse_input(context, 1);
    const int axis = normalize_axis(scalar_index(context.input(0), "the axis"), sparse.rank());
    const std::int64_t length = sparse.dims()[axis];
    if (count > length) reject("an axis of length {} cannot be split {} ways", length, count);
    sparse.check_bounds();
    const std::int64_t shortest = length / count;
    const std::int64_t longer = length % count;
    std::vector<EntryList> entries(count);
    for (std::int64_t entry = 0; entry < sparse.count(); ++entry) {
      const std::int64_t at = sparse.index(entry)[axis];
      entries[at < longer * (shortest + 1) ? at / (shortest + 1) : (at - longer) / shortest]
          .push_back(entry);
    }
    Dims start = Dims::filled(sparse.rank(), 0);
    Dims size(sparse.dims());
    for (int part = 0; part < count; ++part, start[axis] += size[axis]) {
      size[axis] = shortest + (part < longer ? 1 : 0);
      output_sparse(context, sparse_window(sparse, entries[part], start, size), part, count);
    }
  };
}

/// For a sparse tensor, or a ragged one whose row ids are `indices`: sorts the entries by row, and
/// gives each row that has none the default.
void fill_empty_rows(KernelContext& context, const Tensor& indices, std::int64_t rows) {
  const Tensor& values = context.input(1);
  require_rank(context.input(3).shape(), 0, "the default");
  const std::int64_t count = values.size();
  const std::int64_t rank = extent(indices.shape(), 1, indices.rank());
  const Int64s from = indices.values<std::int64_t>();
  const auto is_empty = context.allocate_output(2, DType::kBool, {rows}).mutable_values<bool>();
  EntryList places(rows);  // the size of each row, and then where its next entry goes
  for (std::int64_t entry = 0; entry < count; ++entry) {
    const std::int64_t row = from[entry * rank];
    if (row < 0 || row >= rows) reject("entry {} is in row {}, not in [0, {})", entry, row, rows);
    ++places[row];
  }
  std::int64_t total = 0;
  for (std::int64_t row = 0; row < rows; ++row) {
    is_empty[row] = places[row] == 0;
    total += std::max<std::int64_t>(1, std::exchange(places[row], total));
  }
  Shape shape = indices.shape();
  shape[0] = total;
  Tensor filled = Tensor::zeros(DType::kInt64, shape);
  std::int64_t* const to = filled.mutable_values<std::int64_t>().data();
  for (std::int64_t row = 0; row < rows; ++row) to[places[row] * rank] = row;
  EntryList sources(total, count);  // the default follows the values
  const auto moves =
      context.allocate_output(3, DType::kInt64, {count}).mutable_values<std::int64_t>();
  for (std::int64_t entry = 0; entry < count; ++entry) {
    const std::int64_t place = moves[entry] = places[from[entry * rank]]++;
    sources[place] = entry;
    for (std::int64_t axis = 0; axis < rank; ++axis)
      to[place * rank + axis] = from[entry * rank + axis];
  }
  context.set_output(0, std::move(filled));
  context.set_output(
      1, picked_rows(joined_rows(std::array{values, context.input(3).reshaped({1})}), sources));
}

void fill_sparse_rows(KernelContext& context) {
  const Sparse sparse = sparse_input(context, 0);
  if (sparse.rank() == 0) reject("a scalar has no rows");
  fill_empty_rows(context, sparse.indices, sparse.dims()[0]);
}

void fill_ragged_rows(KernelContext& context) {
  const Tensor& ids = context.input(0);
  if (ids.rank() != 1 || ids.shape() != context.input(1).shape())
    reject("the row ids and the values must be vectors of one length");
  const std::int64_t rows = scalar_index(context.input(2), "the number of rows");
  if (rows < 0) reject("the number of rows is {}", rows);
  fill_empty_rows(context, ids, rows);
}

}  // namespace

void add_sparse_layout_kernels(Device& device) {
  device.add_simple("SparseReorder", reorder_sparse);
  device.add_simple("SparseReshape", reshape_sparse);
  device.add("SparseConcat", make_sparse_concat);
  device.add_simple("SparseSlice", slice_sparse);
  device.add("SparseSplit", make_sparse_split);
  device.add_simple("SparseFillEmptyRows", fill_sparse_rows);
  device.add_simple("RaggedFillEmptyRows", fill_ragged_rows);
}

}  // namespace headrace::cpu

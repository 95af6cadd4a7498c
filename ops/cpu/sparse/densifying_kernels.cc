#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/sparse/sparse_io.h"
#include "ops/runtime/ragged.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

// The kernels that write entries into a dense tensor: as they are, or counted.
namespace headrace::cpu {
namespace {

/// Where each index lies in a dense tensor. `dims` may have a fixed length, for speed.
template <class Sizes>
void find_offsets(const std::int64_t* index, const Sizes& dims, std::span<std::int64_t> offsets) {
  for (std::size_t entry = 0; entry < offsets.size(); ++entry, index += dims.size()) {
    std::int64_t offset = 0;
    bool is_inside = true;
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      is_inside &= static_cast<std::uint64_t>(index[axis]) < static_cast<std::uint64_t>(dims[axis]);
      offset = offset * dims[axis] + index[axis];
    }
    offsets[entry] = is_inside ? offset : -1;
  }
}

void find_checked_offsets(const Tensor& indices, const Shape& shape, bool must_rise,
                          std::span<std::int64_t> offsets) {
  const Int64s all = indices.values<std::int64_t>();
  if (shape.rank() == 1) {
    find_offsets(all.data(), std::array{shape[0]}, offsets);
  } else if (shape.rank() == 2) {
    find_offsets(all.data(), std::array{shape[0], shape[1]}, offsets);
  } else {
    find_offsets(all.data(), Int64s(shape), offsets);
  }
  const auto is_wrong = [&](std::size_t entry) {
    return offsets[entry] < 0 || (must_rise && entry > 0 && offsets[entry] <= offsets[entry - 1]);
  };
  // With no branches, since all is usually well.
  int faults = offsets.empty() || offsets[0] >= 0 ? 0 : 1;
  for (std::size_t entry = 1; entry < offsets.size(); ++entry)
    faults |= static_cast<int>(offsets[entry] <= (must_rise ? offsets[entry - 1] : -1));
  if (faults == 0) return;
  std::size_t entry = 0;
  while (!is_wrong(entry)) ++entry;
  reject("index {} is {}, which is {}", entry,
         index_text(all.subspan(entry * shape.rank(), shape.rank())),
         offsets[entry] < 0 ? "outside the shape " + to_string(shape)
                            : "repeated or out of order; tf.sparse.reorder sorts the entries");
}

Kernel make_sparse_to_dense(const KernelSetup& setup) {
  return [must_rise = setup.node.attr<bool>("validate_indices")](KernelContext& context) {
    const Tensor indices = as_int64(context.input(0));
    const Tensor& values = context.input(2);
    const Tensor& fallback = context.input(3);
    require_rank(fallback.shape(), 0, "the default");
    const Shape shape = stated_shape(context.input(1), "the output's shape");
    if (indices.rank() > 2 || shape.rank() != (indices.rank() == 2 ? indices.shape()[1] : 1)) {
      reject("indices of shape {} do not index the shape {}", to_string(indices.shape()),
             to_string(shape));
    }
    const std::int64_t count = indices.rank() == 0 ? 1 : indices.shape()[0];
    if (values.rank() > 1 || (values.rank() == 1 && values.size() != count))
      reject("there are {} indices, but values of shape {}", count, to_string(values.shape()));
    const Scratch<std::int64_t> offsets(count);
    Tensor& dense = context.allocate_output(0, values.dtype(), shape);
    find_checked_offsets(indices, shape, must_rise, std::span(offsets.data(), count));
    fill_elements(dense.dtype(), fallback.data(), dense.mutable_data(), dense.size());
    dispatch_storage(values.dtype(), [&]<class T>() {
      const T* const from = static_cast<const T*>(values.data());
      T* const to = static_cast<T*>(dense.mutable_data());
      const std::int64_t step = values.rank();
      const std::int64_t* const places = offsets.data();
      for (std::int64_t entry = 0; entry < count; ++entry) to[places[entry]] = from[entry * step];
    });
  };
}

/// Counts the values of input 1, each in the row that `rows` gives it. The size and the weights
/// are the last inputs.
void count_in_rows(KernelContext& context, Shape shape, Int64s rows, bool is_binary) {
  const Tensor bin_tensor = as_int64(context.input(1));
  const Int64s bins = bin_tensor.values<std::int64_t>();
  const std::int64_t size = scalar_index(context.input(context.input_count() - 2), "the size");
  const Tensor& weights = context.input(context.input_count() - 1);
  if (size < 0) reject("the size {} is negative", size);
  if (weights.size() != 0 && weights.size() != bin_tensor.size())
    reject("there are {} weights for {} values", weights.size(), bins.size());
  shape.push_back(size);
  Tensor counts = Tensor::zeros(weights.dtype(), shape);
  dispatch(kFloats | TypeList<std::int32_t, std::int64_t>(), counts.dtype(), [&]<class T>() {
    T* const to = counts.mutable_values<T>().data();
    const std::span<const T> weight = weights.values<T>();
    for (std::size_t i = 0; i < bins.size(); ++i) {
      if (bins[i] < 0) reject("the value {} is negative", bins[i]);
      if (bins[i] >= size) continue;
      T& count = to[rows[i] * size + bins[i]];
      count = is_binary ? 1 : count + (weight.empty() ? 1 : weight[i]);
    }
  });
  context.set_output(0, std::move(counts));
}

Kernel make_sparse_bincount(const KernelSetup& setup) {
  return [is_binary = setup.node.attr<bool>("binary_output")](KernelContext& context) {
    const Sparse sparse = sparse_input(context, 0);
    if (sparse.rank() == 0) reject("a scalar has no values to count");
    EntryList rows(sparse.count());
    if (sparse.rank() == 1) return count_in_rows(context, {}, rows, is_binary);
    const std::int64_t row_count = sparse.dims()[0];
    for (std::int64_t entry = 0; entry < sparse.count(); ++entry) {
      const std::int64_t row = rows[entry] = sparse.index(entry)[0];
      if (row < 0 || row >= row_count) reject("row {} is not in [0, {})", row, row_count);
    }
    count_in_rows(context, {row_count}, rows, is_binary);
  };
}

Kernel make_ragged_bincount(const KernelSetup& setup) {
  return [is_binary = setup.node.attr<bool>("binary_output")](KernelContext& context) {
    check_row_splits(context.input(0), context.input(1).size());
    const Int64s splits = context.input(0).values<std::int64_t>();
    count_in_rows(context, {std::ssize(splits) - 1}, row_ids_of(splits), is_binary);
  };
}

}  // namespace

void add_densifying_kernels(Device& device) {
  device.add("SparseToDense", make_sparse_to_dense);
  device.add("SparseBincount", make_sparse_bincount);
  device.add("RaggedBincount", make_ragged_bincount);
}

}  // namespace headrace::cpu

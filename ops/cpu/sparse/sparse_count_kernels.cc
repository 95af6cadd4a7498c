#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/sparse/sparse_io.h"
#include "ops/runtime/ragged.h"
#include "ops/shapes/indices.h"

// tf.sparse.bincount: how often each value occurs in each row, as a sparse tensor.
namespace headrace::cpu {
namespace {

/// The values, and the row of each. A vector has no row axis, and so an empty `shape`.
struct CountedValues {
  Tensor values;
  EntryList rows;
  Dims shape;
};

CountedValues dense_counted_values(const KernelContext& context) {
  const Tensor& values = context.input(0);
  if (values.rank() != 1 && values.rank() != 2) reject("the values must have one or two axes");
  CountedValues counted{values, EntryList(values.size())};
  if (values.rank() == 1) return counted;
  for (std::int64_t i = 0; i < values.size(); ++i) counted.rows[i] = i / values.shape()[1];
  counted.shape = {values.shape()[0]};
  return counted;
}

CountedValues sparse_counted_values(const KernelContext& context) {
  const Sparse sparse = sparse_input(context, 0);
  if (sparse.rank() == 0) reject("a scalar has no values to count");
  sparse.check_bounds();
  CountedValues counted{sparse.values, EntryList(sparse.count())};
  if (sparse.rank() == 1) return counted;
  for (std::int64_t i = 0; i < sparse.count(); ++i) counted.rows[i] = sparse.index(i)[0];
  counted.shape = {sparse.dims()[0]};
  return counted;
}

CountedValues ragged_counted_values(const KernelContext& context) {
  check_row_splits(context.input(0), context.input(1).size());
  return {context.input(1),
          row_ids_of(context.input(0).values<std::int64_t>()),
          {context.input(0).size() - 1}};
}

struct SparseCounter {
  void operator()(KernelContext& context) const {
    CountedValues counted = read(context);
    const Tensor& weights = context.input(context.input_count() - 1);
    if (weights.size() > 0 && weights.shape() != counted.values.shape())
      reject("the weights must have the shape of the values, {}",
             to_string(counted.values.shape()));
    const Tensor bins = as_int64(counted.values);
    EntryList kept;
    std::vector<std::int64_t> places;
    std::int64_t needed = std::max<std::int64_t>(1, least);
    for (std::int64_t i = 0; i < bins.size(); ++i) {
      const std::int64_t bin = bins.values<std::int64_t>()[i];
      if (bin < 0) reject("the value {} is negative", bin);
      if (most >= 0 && bin >= most) continue;
      kept.push_back(i);
      if (!counted.shape.empty()) places.push_back(counted.rows[i]);
      places.push_back(bin);
      needed = std::max(needed, dim_sum(bin, 1));
    }
    counted.shape.push_back(most >= 0 ? most : needed);
    Tensor indices = Tensor::of({std::ssize(kept), counted.shape.size()}, places);
    const EntryList order = row_major_order(context, indices);
    indices = picked_rows(indices, order);
    EntryList starts = group_starts(indices, counted.shape.size());
    Tensor counts = Tensor::zeros(weights.dtype(), {std::ssize(starts) - 1});
    dispatch(kFloats | TypeList<std::int32_t, std::int64_t>(), counts.dtype(), [&]<class T>() {
      const std::span<const T> weight = weights.values<T>();
      for (std::size_t group = 0; T & count : counts.mutable_values<T>()) {
        for (std::int64_t i = starts[group]; i < starts[group + 1]; ++i)
          count = is_binary ? 1 : count + (weight.empty() ? 1 : weight[kept[order[i]]]);
        ++group;
      }
    });
    starts.pop_back();
    output_sparse(context, {picked_rows(indices, starts), std::move(counts),
                            index_vector(DType::kInt64, counted.shape)});
  }

  CountedValues (*read)(const KernelContext&);
  std::int64_t least;
  std::int64_t most;
  bool is_binary;
};

}  // namespace

void add_sparse_count_kernels(Device& device) {
  for (const auto& [op, read] : {std::pair("DenseCountSparseOutput", &dense_counted_values),
                                 std::pair("SparseCountSparseOutput", &sparse_counted_values),
                                 std::pair("RaggedCountSparseOutput", &ragged_counted_values)}) {
    device.add(op, [read = read](const KernelSetup& setup) -> Kernel {
      const Node& node = setup.node;
      return SparseCounter{read, node.attr<std::int64_t>("minlength"),
                           node.attr<std::int64_t>("maxlength"), node.attr<bool>("binary_output")};
    });
  }
}

}  // namespace headrace::cpu

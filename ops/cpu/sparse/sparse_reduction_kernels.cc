#include <cmath>
#include <numeric>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/math/reduce.h"
#include "ops/cpu/sparse/sparse_io.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

// The kernels that combine groups of a sparse tensor's entries, or of a table's rows.
namespace headrace::cpu {
namespace {

/// One entry for each group of entries whose indices differ only along the axes in `mask`.
Sparse reduce_sparse(const KernelContext& context, const Reducer& reducer, const Sparse& sparse,
                     std::uint64_t mask, bool keep_dims) {
  const Shape shape = reduced_shape(Shape(sparse.dims()), mask, keep_dims);
  Tensor kept(DType::kInt64, {sparse.count(), shape.rank()});
  std::int64_t* to = kept.mutable_values<std::int64_t>().data();
  for (std::int64_t entry = 0; entry < sparse.count(); ++entry) {
    for (int axis = 0; const std::int64_t at : sparse.index(entry)) {
      const bool is_reduced = (mask >> axis++ & 1) != 0;
      if (!is_reduced || keep_dims) *to++ = is_reduced ? 0 : at;
    }
  }
  const EntryList order = row_major_order(context, kept);
  kept = picked_rows(kept, order);
  EntryList starts = group_starts(kept, shape.rank());
  const DType wide = reducer.identity.dtype();
  const Tensor values = cast(picked_rows(sparse.values, order), wide);
  Tensor results(wide, {std::ssize(starts) - 1});
  for (std::int64_t group = 0; group < results.size(); ++group) {
    const std::int64_t size = starts[group + 1] - starts[group];
    reduce_rows(reducer, element_at(results.mutable_data(), wide, group),
                element_at(values.data(), wide, starts[group]), 1, size);
    context.cancellation().check(20 + size);
  }
  starts.pop_back();
  return {picked_rows(kept, starts), cast(results, sparse.values.dtype()),
          index_vector(DType::kInt64, shape)};
}

Kernel make_sparse_reduction(const KernelSetup& setup) {
  const Node& node = setup.node;
  const Reduction reduction =
      node.op.starts_with("SparseReduceSum") ? Reduction::kSum : Reduction::kMax;
  return [reducer = make_reducer(reduction, node.inputs[1].dtype()),
          keep_dims = node.attr<bool>("keep_dims"),
          is_dense = node.outputs.size() == 1](KernelContext& context) {
    const Sparse sparse = sparse_input(context, 0);
    sparse.check_bounds();
    const Tensor& axes = context.input(3);
    Sparse reduced =
        reduce_sparse(context, reducer, sparse,
                      axis_mask(to_dims(axes.reshaped({axes.size()})), sparse.rank()), keep_dims);
    if (!is_dense) return output_sparse(context, std::move(reduced));
    context.set_output(0, to_dense(reduced));
  };
}

template <class T>
void softmax_of_entries(std::span<T> values) {
  const T largest = std::ranges::max(values);
  T sum = 0;
  for (T& value : values) sum += value = std::exp(value - largest);
  for (T& value : values) value /= sum;
}

/// Along the last axis. The results are in row-major order, whatever that of the entries.
void sparse_softmax(KernelContext& context) {
  const Sparse sparse = sparse_input(context, 0);
  if (sparse.rank() < 2) reject("it needs a sparse tensor with at least two axes");
  const EntryList order = row_major_order(context, sparse.indices);
  const EntryList starts = group_starts(picked_rows(sparse.indices, order), sparse.rank() - 1);
  Tensor values = cast(picked_rows(sparse.values, order), widened(sparse.values.dtype()));
  dispatch(kFloats, values.dtype(), [&]<class T>() {
    for (std::size_t group = 1; group < starts.size(); ++group) {
      const std::int64_t size = starts[group] - starts[group - 1];
      softmax_of_entries(values.mutable_values<T>().subspan(starts[group - 1], size));
      context.cancellation().check(10 * size);
    }
  });
  context.set_output(0, cast(values, sparse.values.dtype()));
}

enum class SegmentScale : std::uint8_t { kNone, kMean, kRoot };

void scale_segment(SegmentScale scale, std::int64_t size, DType dtype, void* row,
                   std::int64_t width) {
  if (scale == SegmentScale::kNone) return;
  dispatch(kFloats, dtype, [&]<class T>() {
    const T divisor = scale == SegmentScale::kMean ? T(size) : std::sqrt(T(size));
    for (T& value : std::span(static_cast<T*>(row), width)) value /= divisor;
  });
}

std::int64_t sparse_segment_count(const KernelContext& context, Int64s ids) {
  if (!std::ranges::is_sorted(ids)) reject("the segment ids are not sorted");
  if (!ids.empty() && ids[0] < 0) reject("segment {} is negative", ids[0]);
  const std::int64_t needed = ids.empty() ? 0 : dim_sum(ids.back(), 1);
  if (context.input_count() == 3) return needed;
  const std::int64_t count = scalar_index(context.input(3), "num_segments");
  if (count < needed) reject("num_segments is {}, but the ids need {}", count, needed);
  return count;
}

/// Adds up rows of a table, as an embedding of several ids does.
Kernel make_sparse_segments(const KernelSetup& setup) {
  const std::string& op = setup.node.op;
  const DType dtype = setup.node.outputs[0].dtype;
  const SegmentScale scale = op.starts_with("SparseSegmentSum")    ? SegmentScale::kNone
                             : op.starts_with("SparseSegmentMean") ? SegmentScale::kMean
                                                                   : SegmentScale::kRoot;
  if (scale != SegmentScale::kNone && !contains(kFloats | kHalves, dtype)) fail_unsupported(dtype);
  return [adder = make_reducer(Reduction::kSum, dtype), scale, dtype](KernelContext& context) {
    Tensor table = context.input(0);
    require_least_rank(table.shape(), 1, "the data");
    Tensor indices = checked_indices(context.input(1), table.shape()[0]);
    const Tensor id_tensor = as_int64(context.input(2));
    if (indices.rank() != 1 || indices.shape() != id_tensor.shape())
      reject("the indices and the segment ids must be vectors of one length");
    const Int64s ids = id_tensor.values<std::int64_t>();
    const DType wide = widened(dtype);
    if (wide != dtype) {  // only the rows that are needed are widened
      table = cast(picked_rows(table, indices.values<std::int64_t>()), wide);
      const auto positions = indices.mutable_values<std::int64_t>();
      std::iota(positions.begin(), positions.end(), 0);
    }
    const Int64s rows = indices.values<std::int64_t>();
    Shape shape = table.shape();
    shape[0] = sparse_segment_count(context, ids);
    Tensor sums = Tensor::zeros(wide, shape);
    const std::int64_t width = extent(shape, 1, shape.rank());
    const EntryList starts = group_starts(id_tensor, 1);
    const std::int64_t groups = width == 0 ? 0 : std::ssize(starts) - 1;
    const double ns = (10 + 0.2 * static_cast<double>(width)) * static_cast<double>(ids.size()) /
                      static_cast<double>(starts.size());
    void* const to = sums.mutable_data();
    context.parallel_for(groups, ns, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t group = begin; group < end; ++group) {
        void* const sum = element_at(to, wide, ids[starts[group]] * width);
        for (std::int64_t i = starts[group]; i < starts[group + 1]; ++i)
          adder.fold_columns(sum, element_at(table.data(), wide, rows[i] * width), width, 1, width);
        scale_segment(scale, starts[group + 1] - starts[group], wide, sum, width);
      }
    });
    context.set_output(0, cast(sums, dtype));
  };
}

}  // namespace

void add_sparse_reduction_kernels(Device& device) {
  for (const std::string op : {"SparseReduceSum", "SparseReduceMax"}) {
    device.add(op, make_sparse_reduction);
    device.add(op + "Sparse", make_sparse_reduction);
  }
  device.add_simple("SparseSoftmax", sparse_softmax);
  for (const std::string op : {"SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN"}) {
    device.add(op, make_sparse_segments);
    device.add(op + "WithNumSegments", make_sparse_segments);
  }
}

}  // namespace headrace::cpu

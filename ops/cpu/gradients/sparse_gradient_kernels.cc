#include <cmath>

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/pooled_vector.h"
#include "ops/cpu/gradients/row_adder.h"
#include "ops/runtime/ragged.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {
namespace {

/// Divides each row by the size of its segment, or by the root of that.
void share_among_members(Tensor& gradient, Int64s segments, bool takes_root) {
  PooledVector<std::int64_t> sizes(gradient.shape()[0]);
  for (const std::int64_t segment : segments) ++sizes[segment];
  const std::int64_t width = gradient.size() / std::ssize(sizes);
  dispatch(kFloats, gradient.dtype(), [&]<class T>() {
    T* row = gradient.mutable_values<T>().data();
    for (const std::int64_t members : sizes) {
      const auto size = static_cast<double>(std::max<std::int64_t>(members, 1));
      const auto share = static_cast<T>(1 / (takes_root ? std::sqrt(size) : size));
      for (T& value : std::span(std::exchange(row, row + width), width)) value *= share;
    }
  });
}

/// Replaces each index by its position among the distinct ones, and returns those in order.
Tensor compact_indices(Tensor& indices) {
  const std::span values = indices.mutable_values<std::int64_t>();
  std::vector<std::int64_t> distinct(values.begin(), values.end());
  std::ranges::sort(distinct);
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  for (std::int64_t& index : values)
    index = std::ranges::lower_bound(distinct, index) - distinct.begin();
  return Tensor::of(distinct);
}

Kernel make_sparse_segment_gradient(const KernelSetup& setup) {
  const std::string& op = setup.node.op;
  const DType dtype = setup.node.outputs[0].dtype;
  if (!contains(kFloats | kHalves, dtype)) fail_unsupported(dtype);
  return [dtype, is_sum = op.starts_with("SparseSegmentSum"),
          takes_root = op.starts_with("SparseSegmentSqrtN"),
          is_compact = op.ends_with("V2")](KernelContext& context) {
    Tensor gradient = cast(context.input(0), widened(dtype));
    require_least_rank(gradient.shape(), 1, "the gradient");
    require_rank(context.input(1).shape(), 1, "the indices");
    const Tensor segment_ids = checked_indices(context.input(2), gradient.shape()[0], "segment id");
    if (segment_ids.shape() != context.input(1).shape())
      reject("segment ids of shape {} do not fit {} indices", to_string(segment_ids.shape()),
             context.input(1).size());
    Shape shape = gradient.shape();
    shape[0] = scalar_index(context.input(3), "the number of rows");
    if (shape[0] < 0) reject("there cannot be {} rows", shape[0]);
    const Int64s segments = segment_ids.values<std::int64_t>();
    Tensor indices = checked_indices(context.input(1), shape[0]);
    if (is_compact) {
      const Tensor distinct = compact_indices(indices);
      shape[0] = distinct.size();
      context.set_output(1, cast(distinct, context.input(1).dtype()));
    }
    Tensor result = Tensor::zeros(gradient.dtype(), shape);
    if (gradient.size() > 0) {
      if (!is_sum) share_among_members(gradient, segments, takes_root);
      const std::int64_t width = extent(shape, 1, shape.rank());
      const RowAdder rows(gradient, result);
      for (std::size_t i = 0; const std::int64_t index : indices.values<std::int64_t>()) {
        rows.add(segments[i++] * width, index * width, width);
        context.cancellation().check(width);
      }
    }
    context.set_output(0, cast(result, dtype));
  };
}

/// The entries that no value was moved to got the default.
void fill_empty_rows_gradient(KernelContext& context) {
  require_rank(context.input(0).shape(), 1, "the reverse index map");
  require_rank(context.input(1).shape(), 1, "the gradient");
  const DType dtype = context.input(1).dtype();
  if (!contains(kNumbers | kHalves, dtype)) fail_unsupported(dtype);
  const Tensor gradient = cast(context.input(1), widened(dtype));
  const Tensor index_map = checked_indices(context.input(0), gradient.size());
  const Int64s places = index_map.values<std::int64_t>();
  Tensor values(gradient.dtype(), context.input(0).shape());
  Tensor rest = Tensor::zeros(gradient.dtype(), {});
  const RowAdder to_values(gradient, values);
  const RowAdder to_rest(gradient, rest);
  std::vector<bool> is_given(gradient.size());
  for (std::int64_t i = 0; i < std::ssize(places); ++i) {
    to_values.copy(places[i], i, 1);
    is_given[places[i]] = true;
  }
  for (std::int64_t i = 0; i < gradient.size(); ++i) {
    if (!is_given[i]) to_rest.add(i, 0, 1);
  }
  context.set_output(0, cast(values, dtype));
  context.set_output(1, cast(rest, dtype));
}

/// The gradient of each entry of an operand, or zero if the result lacks it. Both list their
/// entries in the same order. With `result_has_more`, that is row-major.
Tensor gradient_of_entries(const Tensor& gradient, const Tensor& operand, const Tensor& result,
                           bool result_has_more) {
  require_rank(gradient.shape(), 1, "the gradient");
  require_rank(operand.shape(), 2, "the indices");
  const std::int64_t rank = operand.shape()[1];
  if (rank == 0 || result.shape() != Shape{gradient.size(), rank}) {
    reject("indices of shapes {} and {} do not fit a gradient of {} values",
           to_string(operand.shape()), to_string(result.shape()), gradient.size());
  }
  const auto index = [rank](const Tensor& indices, std::int64_t entry) {
    return indices.values<std::int64_t>().subspan(entry * rank, rank);
  };
  const DType dtype = gradient.dtype();
  Tensor values = Tensor::zeros(dtype, {operand.shape()[0]});
  for (std::int64_t entry = 0, next = 0; entry < values.size(); ++entry) {
    while (result_has_more && next < gradient.size() &&
           std::ranges::lexicographical_compare(index(result, next), index(operand, entry)))
      ++next;
    if (next < gradient.size() && std::ranges::equal(index(result, next), index(operand, entry)))
      copy_elements(dtype, element_at(gradient.data(), dtype, next++),
                    element_at(values.mutable_data(), dtype, entry), 1);
  }
  return values;
}

void sparse_add_gradient(KernelContext& context) {
  for (int i = 0; i < 2; ++i)
    context.set_output(
        i, gradient_of_entries(context.input(0), context.input(1 + i), context.input(3), true));
}

void sparse_slice_gradient(KernelContext& context) {
  Tensor moved = context.input(3);
  require_rank(moved.shape(), 2, "the indices");
  if (context.input(2).shape() != Shape{moved.shape()[1]})
    reject("a start of shape {} does not fit indices of {}", to_string(context.input(2).shape()),
           to_string(moved.shape()));
  const Int64s start = context.input(2).values<std::int64_t>();
  for (std::size_t i = 0; std::int64_t& position : moved.mutable_values<std::int64_t>())
    position += start[i++ % start.size()];
  context.set_output(0, gradient_of_entries(context.input(0), context.input(1), moved, false));
}

/// Joins the values of the rows. A variant that holds nothing stands for a row of zeros.
Kernel make_ragged_packing_gradient(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  if (is_handle(dtype)) fail_unsupported(dtype);
  return [dtype](KernelContext& context) {
    Tensor result = Tensor::zeros(dtype, stated_shape(context.input(2), "the shape of the values"));
    const Tensor splits = as_int64(context.input(1));
    const std::span rows(static_cast<const Handle*>(context.input(0).data()),
                         context.input(0).size());
    std::int64_t filled = 0;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      if (!rows[row]) {
        const Int64s ends = splits.values<std::int64_t>();
        if (row + 1 >= ends.size() || ends[row + 1] < 0) reject("the splits have no row {}", row);
        filled = dim_product(ends[row + 1], extent(result.shape(), 1, result.rank()));
        continue;
      }
      const Ragged* part = packed_ragged(rows[row]);
      if (!part || part->values.dtype() != dtype)
        reject("variant {} is no ragged tensor of {}", row, to_string(dtype));
      if (part->values.size() > result.size() - filled)
        reject("the rows have more values than shape {}", to_string(result.shape()));
      copy_elements(dtype, part->values.data(), element_at(result.mutable_data(), dtype, filled),
                    part->values.size());
      filled += part->values.size();
    }
    context.set_output(0, std::move(result));
  };
}

}  // namespace

void add_sparse_gradient_kernels(Device& device) {
  for (const std::string op : {"SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN"}) {
    device.add(op + "Grad", make_sparse_segment_gradient);
    device.add(op + "GradV2", make_sparse_segment_gradient);
  }
  device.add_simple("SparseFillEmptyRowsGrad", fill_empty_rows_gradient);
  device.add_simple("RaggedFillEmptyRowsGrad", fill_empty_rows_gradient);
  device.add("RaggedTensorToVariantGradient", make_ragged_packing_gradient);
  device.add_simple("SparseAddGrad", sparse_add_gradient);
  device.add_simple("SparseSliceGrad", sparse_slice_gradient);
}

}  // namespace headrace::cpu

#include <limits>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/math/reduce.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {
namespace {

using SegmentIds = std::span<const std::int64_t>;

Reduction segment_reduction(std::string_view op) {
  constexpr std::string_view kPrefix = "Segment";
  return reduction_of(op.substr(op.find(kPrefix) + kPrefix.size())).value();
}

/// Where the rows from `first` on that have one id end.
std::int64_t segment_end(SegmentIds ids, std::int64_t first) {
  std::int64_t end = first + 1;
  while (end < std::ssize(ids) && ids[end] == ids[first]) ++end;
  return end;
}

/// Combines each row of `data` into the row of `result` that its id names, unless that is negative.
/// Threads take whole columns, so the order is always that of the rows.
void fold_segments(const KernelContext& context, const Reducer& reducer, const Tensor& data,
                   SegmentIds ids, Tensor& result) {
  constexpr std::int64_t kBand = 64;
  constexpr std::int64_t kRowsPerCheck = 1 << 16;
  if (data.size() == 0) return;
  const DType dtype = data.dtype();
  const std::int64_t width = data.size() / std::ssize(ids);
  void* const to = result.mutable_data();
  std::int64_t first_row = 0;
  std::int64_t end_row = 0;
  const auto fold_bands = [&](std::int64_t first_band, std::int64_t end_band) {
    const std::int64_t column = first_band * kBand;
    const std::int64_t columns = std::min(width, end_band * kBand) - column;
    for (std::int64_t row = first_row; row < end_row;) {
      const std::int64_t end = segment_end(ids, row);
      if (ids[row] >= 0) {
        reducer.fold_columns(element_at(to, dtype, ids[row] * width + column),
                             element_at(data.data(), dtype, row * width + column), width, end - row,
                             columns);
      }
      row = end;
    }
  };
  for (; first_row < std::ssize(ids); first_row = end_row) {
    end_row = segment_end(ids, std::min(first_row + kRowsPerCheck, std::ssize(ids)) - 1);
    const double ns = 2 * kNsPerByte * kBand * static_cast<double>(size_of(dtype)) *
                      static_cast<double>(end_row - first_row);
    context.parallel_for(ceil_div(width, kBand), ns, fold_bands);
    context.cancellation().check(static_cast<std::int64_t>(ns));
  }
}

/// What unsorted segments start from. TensorFlow's extremes start from finite values.
Tensor unsorted_segment_start(Reduction reduction, DType dtype) {
  if (reduction == Reduction::kSum || reduction == Reduction::kProd ||
      !contains(kFloats | kHalves, dtype)) {
    return reduction_identity(reduction, widened(dtype));
  }
  const double largest = dtype == DType::kFloat16    ? 0x1.ffcp15
                         : dtype == DType::kBFloat16 ? 0x1.fep127
                         : dtype == DType::kFloat32  ? std::numeric_limits<float>::max()
                                                     : std::numeric_limits<double>::max();
  return cast(Tensor::scalar(reduction == Reduction::kMax ? -largest : largest), widened(dtype));
}

Kernel make_unsorted_segments(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  const Reduction reduction = segment_reduction(setup.node.op);
  return [reducer = make_reducer(reduction, dtype),
          start = unsorted_segment_start(reduction, dtype), dtype](KernelContext& context) {
    const Tensor data = cast(context.input(0), widened(dtype));
    const Tensor ids = as_int64(context.input(1));
    const std::int64_t count = scalar_index(context.input(2), "num_segments");
    if (count < 0) reject("num_segments is negative: {}", count);
    const Shape row = shape_after(data.shape(), ids.shape(), "the data");
    for (const std::int64_t id : ids.values<std::int64_t>()) {
      if (id >= count) reject("segment {} is not in [0, {})", id, count);
    }
    Tensor result(data.dtype(), chained_shape({count}, row));
    fill_elements(data.dtype(), start.data(), result.mutable_data(), result.size());
    fold_segments(context, reducer, data, ids.values<std::int64_t>(), result);
    context.set_output(0, cast(result, dtype));
  };
}

void divide_by_segment_sizes(SegmentIds ids, std::int64_t width, Tensor& sums) {
  dispatch(kFloats | kComplexes | TypeList<std::int64_t, std::uint64_t>(), sums.dtype(),
           [&]<class T>() {
             const std::span<T> values = sums.mutable_values<T>();
             for (std::int64_t row = 0; row < std::ssize(ids);) {
               const std::int64_t end = segment_end(ids, row);
               const T size = cast(Tensor::scalar(end - row), sums.dtype()).item<T>();
               for (T& value : values.subspan(ids[row] * width, width)) value /= size;
               row = end;
             }
           });
}

/// A segment with no rows is 0, or 1 in a product.
Kernel make_sorted_segments(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  const Reduction reduction = segment_reduction(setup.node.op);
  const bool is_mean = setup.node.op == "SegmentMean";
  const DType wide = widened(is_mean ? dtype_summed_by_mean(dtype) : dtype);
  return [reducer = make_reducer(reduction, wide),
          gap = cast(Tensor::scalar(int{reduction == Reduction::kProd}), wide), is_mean,
          dtype](KernelContext& context) {
    const Tensor data = cast(context.input(0), gap.dtype());
    const Tensor id_tensor = as_int64(context.input(1));
    require_rank(id_tensor.shape(), 1, "the segment ids");
    const Shape row = shape_after(data.shape(), id_tensor.shape(), "the data");
    const SegmentIds ids = id_tensor.values<std::int64_t>();
    if (!std::ranges::is_sorted(ids)) reject("the segment ids are not sorted");
    if (!ids.empty() && ids[0] < 0) reject("segment {} is negative", ids[0]);
    Tensor result(gap.dtype(), chained_shape({ids.empty() ? 0 : dim_sum(ids.back(), 1)}, row));
    const std::int64_t width = row.num_elements();
    fill_elements(gap.dtype(), gap.data(), result.mutable_data(), result.size());
    for (std::int64_t i = 0; i < std::ssize(ids); i = segment_end(ids, i)) {
      fill_elements(gap.dtype(), reducer.identity.data(),
                    element_at(result.mutable_data(), gap.dtype(), ids[i] * width), width);
    }
    fold_segments(context, reducer, data, ids, result);
    if (is_mean) divide_by_segment_sizes(ids, width, result);
    context.set_output(0, cast(result, dtype));
  };
}

}  // namespace

void add_segment_kernels(Device& device) {
  for (const std::string reduction : {"Sum", "Prod", "Max", "Min"}) {
    device.add("UnsortedSegment" + reduction, make_unsorted_segments);
    device.add("Segment" + reduction, make_sorted_segments);
  }
  device.add("SegmentMean", make_sorted_segments);
}

}  // namespace headrace::cpu

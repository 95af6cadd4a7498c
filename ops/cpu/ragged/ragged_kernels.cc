#include <cmath>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/pooled_vector.h"
#include "ops/cpu/ragged/ragged_io.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {

void add_ragged_conversion_kernels(Device& device);
void add_ragged_variant_kernels(Device& device);

namespace {

template <class T>
std::int64_t ragged_range_length(T start, T limit, T delta) {
  if (delta == 0) reject("a range's delta cannot be 0");
  if (delta > 0 ? limit < start : limit > start) return 0;
  constexpr std::int64_t kLongest = std::int64_t{1} << 48;
  if constexpr (std::is_integral_v<T>) {
    const auto distance = [](std::int64_t a, std::int64_t b) {
      return static_cast<std::uint64_t>(std::max(a, b) - std::min(a, b));
    };
    if (start == limit) return 0;
    const std::uint64_t steps = (distance(start, limit) - 1) / distance(delta, 0);
    if (steps < kLongest) return static_cast<std::int64_t>(steps) + 1;
  } else {
    const T length = std::ceil(std::abs((limit - start) / delta));
    if (length <= kLongest) return static_cast<std::int64_t>(length);
  }
  reject("the range from {} to {} by {} is too long", start, limit, delta);
}

template <class T>
Ragged ragged_range(const KernelContext& context) {
  std::int64_t rows = kUnknownDim;
  std::array<std::span<const T>, 3> bounds;
  for (int i = 0; i < 3; ++i) {
    const Tensor& input = context.input(i);
    bounds[i] = input.values<T>();
    if (input.rank() == 0) continue;
    if (input.rank() > 1 || (rows != kUnknownDim && rows != input.size()))
      reject("starts, limits and deltas must be scalars, or vectors of one length");
    rows = input.size();
  }
  if (rows == kUnknownDim) rows = 1;
  const auto bound = [&](int i, std::int64_t row) {
    return bounds[i][bounds[i].size() == 1 ? 0 : row];
  };
  Ragged result{{Tensor(DType::kInt64, {rows + 1})}};
  const auto splits = result.splits[0].mutable_values<std::int64_t>();
  splits[0] = 0;
  for (std::int64_t row = 0; row < rows; ++row) {
    splits[row + 1] =
        dim_sum(splits[row], ragged_range_length(bound(0, row), bound(1, row), bound(2, row)));
  }
  result.values = Tensor(kDTypeOf<T>, {splits.back()});
  T* const values = result.values.mutable_values<T>().data();
  for (std::int64_t row = 0; row < rows; ++row) {
    // As in TensorFlow, and unlike in Range, the rounding errors of the steps add up.
    T value = bound(0, row);
    const T delta = bound(2, row);
    for (std::int64_t at = splits[row]; at < splits[row + 1]; ++at, value += delta)
      values[at] = value;
    context.cancellation().check(splits[row + 1] - splits[row]);
  }
  return result;
}

Kernel make_ragged_range(const KernelSetup& setup) {
  return [splits_dtype = setup.node.outputs[0].dtype](KernelContext& context) {
    dispatch(kFloats | TypeList<std::int32_t, std::int64_t>(), context.input(0).dtype(),
             [&]<class T>() { output_ragged(context, ragged_range<T>(context), splits_dtype); });
  };
}

/// Adjacent rows of one level.
struct RowRun {
  std::int64_t begin;
  std::int64_t end;
};

std::int64_t rows_in(std::span<const RowRun> runs) {
  std::int64_t rows = 0;
  for (const RowRun& run : runs) rows = dim_sum(rows, run.end - run.begin);
  return rows;
}

/// The splits of these rows alone. The runs move on to the next level.
Tensor gather_level(const KernelContext& context, Int64s splits, std::span<RowRun> runs) {
  Tensor gathered(DType::kInt64, {dim_sum(rows_in(runs), 1)});
  std::int64_t* to = gathered.mutable_values<std::int64_t>().data();
  *to = 0;
  for (RowRun& run : runs) {
    const std::int64_t shift = *to - splits[run.begin];
    for (std::int64_t row = run.begin; row < run.end; ++row) *++to = splits[row + 1] + shift;
    context.cancellation().check(run.end - run.begin);
    run = {splits[run.begin], splits[run.end]};
  }
  return gathered;
}

Ragged gather_ragged(const KernelContext& context, const Ragged& params, const Tensor& indices) {
  Ragged result;
  for (int axis = 1; axis < indices.rank(); ++axis)
    result.splits.push_back(even_splits(extent(indices.shape(), 0, axis), indices.shape()[axis]));
  PooledVector<RowRun> runs;
  for (const std::int64_t row : indices.values<std::int64_t>()) runs.push_back({row, row + 1});
  for (int level = 0; level < params.depth(); ++level)
    result.splits.push_back(gather_level(context, params.level(level), runs));

  const DType dtype = params.values.dtype();
  const std::int64_t width = params.item_shape().num_elements();
  result.values = Tensor(dtype, chained_shape({rows_in(runs)}, params.item_shape()));
  void* to = result.values.mutable_data();
  for (const RowRun& run : runs) {
    const std::int64_t size = (run.end - run.begin) * width;
    copy_elements(dtype, element_at(params.values.data(), dtype, run.begin * width), to, size);
    to = element_at(to, dtype, size);
    context.cancellation().check(size);
  }
  return result;
}

Kernel make_ragged_gather(const KernelSetup& setup) {
  return [depth = std::ssize(setup.node.outputs) - 1,
          splits_dtype = setup.node.inputs[0].dtype()](KernelContext& context) {
    const Ragged params = ragged_input(context, context.input_count() - 2);
    const Tensor indices =
        checked_indices(context.input(context.input_count() - 1), params.rows(0));
    if (indices.rank() == 0 || indices.rank() - 1 + params.depth() != depth) {
      reject("indices of shape {} do not give a ragged rank of {}", to_string(indices.shape()),
             depth);
    }
    output_ragged(context, gather_ragged(context, params, indices), splits_dtype);
  };
}

}  // namespace

Ragged ragged_input(const KernelContext& context, int depth) {
  Ragged ragged{{}, context.input(depth)};
  ragged.splits.reserve(depth);
  for (int i = 0; i < depth; ++i) ragged.splits.push_back(as_int64(context.input(i)));
  ragged.check();
  return ragged;
}

Tensor splits_as(DType dtype, Tensor splits) {
  if (dtype == DType::kInt64) return splits;
  if (dtype != DType::kInt32) reject("row splits are int32 or int64, not {}", to_string(dtype));
  if (const Int64s values = splits.values<std::int64_t>();
      !values.empty() && !std::in_range<std::int32_t>(values.back()))
    reject("{} values are too many for row splits of int32", values.back());
  return cast(splits, dtype);
}

void output_ragged(KernelContext& context, Ragged ragged, DType splits_dtype) {
  for (int i = 0; i < ragged.depth(); ++i)
    context.set_output(i, splits_as(splits_dtype, std::move(ragged.splits[i])));
  context.set_output(ragged.depth(), std::move(ragged.values));
}

void add_ragged_kernels(Device& device) {
  device.add("RaggedRange", make_ragged_range);
  device.add("RaggedGather", make_ragged_gather);
  add_ragged_conversion_kernels(device);
  add_ragged_variant_kernels(device);
}

}  // namespace headrace::cpu

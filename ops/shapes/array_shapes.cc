#include "ops/shapes/array_shapes.h"

#include <bit>
#include <cmath>

#include <fmt/ranges.h>

#include "core/dispatch.h"
#include "core/fail.h"
#include "ops/shapes/indices.h"

namespace headrace {
namespace {

bool has_bit(std::uint64_t mask, int bit) { return ((mask >> bit) & 1) != 0; }

void select_range(StridedSlice::Selection& selection, std::int64_t dim,
                  std::optional<std::int64_t> begin, std::optional<std::int64_t> end,
                  std::int64_t step) {
  const std::int64_t lowest = step > 0 ? 0 : -1;
  const std::int64_t highest = lowest + std::max<std::int64_t>(dim, 0);
  const auto clamp = [&](std::int64_t i) {
    return std::clamp(i < 0 ? i + dim : i, lowest, highest);
  };
  const std::int64_t first = clamp(begin.value_or(step > 0 ? 0 : dim));
  const std::int64_t last = end ? clamp(*end) : (step > 0 ? highest : lowest);
  const std::int64_t span = last - first;
  const bool is_empty = span == 0 || (span > 0) != (step > 0);
  const std::int64_t count = is_empty ? 0 : 1 + (span - (step > 0 ? 1 : -1)) / step;
  selection.first.push_back(is_empty ? 0 : first);
  selection.step.push_back(count > 1 ? step : 0);
  selection.count.push_back(dim < 0 ? kUnknownDim : count);
  selection.shape.push_back(selection.count.back());
}

void select_index(StridedSlice::Selection& selection, std::int64_t dim, std::int64_t index) {
  if (dim >= 0 && (index < -dim || index >= dim)) {
    reject("index {} is out of range for a dimension of {}", index, dim);
  }
  selection.first.push_back(index < 0 ? index + dim : index);
  selection.step.push_back(0);
  selection.count.push_back(1);
}

}  // namespace

int normalize_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) reject("axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

void require_rank(const Shape& shape, int rank, std::string_view what) {
  if (shape.has_rank() && shape.rank() != rank) {
    reject("{} must have rank {}, but has shape {}", what, rank, to_string(shape));
  }
}

void require_lenient_scalar(const Shape& shape, std::string_view what) {
  if (!shape.is_compatible_with({1})) require_rank(shape, 0, what);
}

Shape common_shape(Shape shape, const Shape& other) {
  if (!shape.has_rank() || !other.has_rank() || shape.rank() != other.rank())
    return Shape::unknown();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != other[axis]) shape[axis] = kUnknownDim;
  }
  return shape;
}

Shape broadcast_shape(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return Shape::unknown();
  const bool a_is_longer = a.rank() >= b.rank();
  Shape result = a_is_longer ? a : b;
  const Shape& shorter = a_is_longer ? b : a;
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    std::int64_t& dim = result[result.rank() - shorter.rank() + axis];
    const std::int64_t other = shorter[axis];
    if (other == dim || other == 1) continue;
    if (dim == 1 || dim == kUnknownDim) {
      dim = other;
    } else if (other != kUnknownDim) {
      reject("shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
  }
  return result;
}

Shape reshaped_shape(const Shape& input, const Dims& requested) {
  Shape result(requested);
  Shape stated = result;
  std::int64_t* wildcard = std::ranges::find(result, -1);
  if (wildcard != result.end()) stated[wildcard - result.begin()] = 1;
  const std::int64_t product = stated.num_elements();
  const std::int64_t size = input.num_elements();
  const auto refuse = [&] {
    reject("cannot reshape {} to [{}]", to_string(input), fmt::join(requested, ","));
  };
  if (product < 0) refuse();
  if (size < 0) return result;
  if (wildcard != result.end()) {
    // Where both sides have a zero, TensorFlow matches up the other dimensions.
    const auto nonzero_product = [](Shape shape) {
      std::ranges::replace(shape, 0, 1);
      return shape.num_elements();
    };
    *wildcard = product > 0 ? size / product : nonzero_product(input) / nonzero_product(stated);
  }
  if (result.num_elements() != size) refuse();
  return result;
}

Shape filled_shape(const Dims& dims) {
  Shape shape(dims);
  if (!shape.is_fully_known()) reject("[{}] has a negative dimension", fmt::join(dims, ","));
  return shape;
}

Shape expanded_shape(const Shape& input, const Dims& axis) {
  if (axis.size() != 1) reject("the axis must be a single value, but has {}", axis.size());
  return stacked_shape(input, 1, axis[0]);
}

Shape squeezed_shape(const Shape& input, std::span<const std::int64_t> axes) {
  if (!input.has_rank() || (axes.empty() && !input.is_fully_known())) return Shape::unknown();
  std::uint64_t mask = 0;
  for (const std::int64_t axis : axes)
    mask |= std::uint64_t{1} << normalize_axis(axis, input.rank());
  Shape result;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (axes.empty() ? input[axis] != 1 : !has_bit(mask, axis)) {
      result.push_back(input[axis]);
    } else if (input[axis] != 1 && input[axis] != kUnknownDim) {
      reject("cannot squeeze axis {} of {}", axis, to_string(input));
    }
  }
  return result;
}

Shape transposed_shape(const Shape& input, const Dims& permutation) {
  require_rank(input, permutation.size(), "the input");
  axis_mask(permutation, permutation.size());
  Shape result = Shape::of_rank(permutation.size());
  for (int axis = 0; axis < input.rank(); ++axis) {
    result[axis] = input[normalize_axis(permutation[axis], input.rank())];
  }
  return result;
}

Shape stacked_shape(const Shape& element, std::int64_t count, std::int64_t axis) {
  Shape result = element;
  if (element.has_rank()) result.insert(normalize_axis(axis, element.rank() + 1), count);
  return result;
}

Shape concatenated_shape(const Shape& a, const Shape& b, std::int64_t axis) {
  if (!a.has_rank() && !b.has_rank()) return a;
  Shape first = a.has_rank() ? a : Shape::of_rank(b.rank());
  Shape second = b.has_rank() ? b : Shape::of_rank(a.rank());
  require_rank(second, first.rank(), "each input");
  const int joined = normalize_axis(axis, first.rank());
  first[joined] = second[joined] = dim_sum(first[joined], second[joined]);
  if (!first.is_compatible_with(second)) {
    reject("shapes {} and {} cannot be joined along axis {}", to_string(a), to_string(b), axis);
  }
  return first.merged_with(second);
}

std::int64_t range_length(const Tensor& start, const Tensor& limit, const Tensor& delta) {
  const DType wide = contains(kInts, start.dtype()) ? DType::kInt64 : widened(start.dtype());
  return dispatch(kFloats | TypeList<std::int64_t>(), wide, [&]<class T>() {
    const T from = cast(start, wide).item<T>();
    const T to = cast(limit, wide).item<T>();
    const T step = cast(delta, wide).item<T>();
    if (!(step > 0 ? from <= to : step < 0 && from >= to))
      reject("steps of {} do not lead from {} to {}", step, from, to);
    const auto length = [&] {
      if constexpr (std::is_integral_v<T>) {
        const auto distance = static_cast<std::uint64_t>(step > 0 ? to - from : from - to);
        const auto stride = static_cast<std::uint64_t>(step > 0 ? step : -step);
        return distance == 0 ? 0 : (distance - 1) / stride + 1;
      } else {
        return std::ceil(std::abs((to - from) / step));
      }
    }();
    if (!(static_cast<double>(length) < 0x1p62)) reject("the range has too many values");
    return static_cast<std::int64_t>(length);
  });
}

std::uint64_t axis_mask(const Dims& axes, int rank) {
  std::uint64_t mask = 0;
  for (const std::int64_t axis : axes) {
    const int bit = normalize_axis(axis, rank);
    if (has_bit(mask, bit)) reject("axis {} is listed twice", bit);
    mask |= std::uint64_t{1} << bit;
  }
  return mask;
}

Shape reduced_shape(const Shape& input, std::uint64_t mask, bool keep_dims) {
  Shape result;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!has_bit(mask, axis)) {
      result.push_back(input[axis]);
    } else if (keep_dims) {
      result.push_back(1);
    }
  }
  return result;
}

StridedSlice::StridedSlice(const Node& node)
    : begin_mask_(node.attr<std::int64_t>("begin_mask")),
      end_mask_(node.attr<std::int64_t>("end_mask")),
      ellipsis_mask_(node.attr<std::int64_t>("ellipsis_mask")),
      new_axis_mask_(node.attr<std::int64_t>("new_axis_mask")),
      shrink_axis_mask_(node.attr<std::int64_t>("shrink_axis_mask")) {
  if (std::popcount(ellipsis_mask_) > 1) reject("a slice can have only one ellipsis");
}

bool StridedSlice::keeps_axis(int axis, const std::optional<Dims>& strides) const {
  if (!strides || (ellipsis_mask_ | new_axis_mask_ | shrink_axis_mask_) != 0) return false;
  return axis >= strides->size() ||
         (has_bit(begin_mask_ & end_mask_, axis) && (*strides)[axis] == 1);
}

bool StridedSlice::keeps_all(int rank, const Dims& begin, const Dims& end,
                             const Dims& strides) const {
  if ((ellipsis_mask_ | new_axis_mask_ | shrink_axis_mask_) != 0 || begin.size() > rank ||
      begin.size() != end.size() || begin.size() != strides.size())
    return false;
  for (int i = 0; i < begin.size(); ++i) {
    const bool starts_first = has_bit(begin_mask_, i) || begin[i] == 0;
    const bool ends_last =
        has_bit(end_mask_, i) || end[i] == std::numeric_limits<std::int64_t>::max();
    if (!starts_first || !ends_last || strides[i] != 1) return false;
  }
  return true;
}

Shape StridedSlice::rough_shape(const Shape& input, std::int64_t index_count,
                                const std::optional<Dims>& strides) const {
  if (index_count < 0 || index_count > kMaxRank) return Shape::unknown();
  if ((ellipsis_mask_ | new_axis_mask_ | shrink_axis_mask_) == 0 && index_count <= input.rank()) {
    Shape shape = input;
    for (int axis = 0; axis < index_count; ++axis) {
      if (!keeps_axis(axis, strides)) shape[axis] = kUnknownDim;
    }
    return shape;
  }
  // The dimensions that differ between two selections are those that depend on the indices.
  const auto shape_with = [&](std::int64_t filler, std::int64_t end) {
    Shape filled = input;
    std::ranges::replace(filled, kUnknownDim, filler);
    StridedSlice bounded = *this;
    bounded.begin_mask_ = bounded.end_mask_ = 0;
    return bounded
        .select(filled, Dims::filled(index_count, 0), Dims::filled(index_count, end),
                Dims::filled(index_count, 1))
        .shape;
  };
  if (std::ranges::count(input, 0) > 0) return Shape::unknown();
  Shape shape = shape_with(1, 0);
  const Shape other = shape_with(2, 1);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != other[axis]) shape[axis] = kUnknownDim;
  }
  return shape;
}

StridedSlice::Selection StridedSlice::select(const Shape& input, const Dims& begin, const Dims& end,
                                             const Dims& strides) const {
  if (begin.size() != end.size() || begin.size() != strides.size()) {
    reject("begin, end and strides must have the same length");
  }
  int unnamed_axes = input.rank();
  for (int i = 0; i < begin.size(); ++i) {
    if (!has_bit(ellipsis_mask_ | new_axis_mask_, i)) --unnamed_axes;
  }
  if (unnamed_axes < 0) reject("the slice has more indices than {} has axes", to_string(input));

  Selection selection;
  const auto next_dim = [&] { return input[selection.count.size()]; };
  const auto select_unnamed = [&] {
    for (; unnamed_axes > 0; --unnamed_axes) select_range(selection, next_dim(), {}, {}, 1);
  };
  for (int i = 0; i < begin.size(); ++i) {
    if (has_bit(ellipsis_mask_, i)) {
      select_unnamed();
    } else if (has_bit(new_axis_mask_, i)) {
      selection.shape.push_back(1);
    } else if (strides[i] == 0 || (strides[i] < 0 && has_bit(shrink_axis_mask_, i))) {
      reject("stride {} cannot be {}", i, strides[i]);
    } else if (has_bit(shrink_axis_mask_, i)) {
      select_index(selection, next_dim(), begin[i]);
    } else {
      select_range(selection, next_dim(),
                   has_bit(begin_mask_, i) ? std::nullopt : std::optional(begin[i]),
                   has_bit(end_mask_, i) ? std::nullopt : std::optional(end[i]), strides[i]);
    }
  }
  select_unnamed();
  return selection;
}

}  // namespace headrace

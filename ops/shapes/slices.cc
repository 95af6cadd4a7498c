#include "ops/shapes/slices.h"

#include <fmt/ranges.h>

#include "core/elements.h"
#include "core/fail.h"
#include "ops/shapes/array_shapes.h"

namespace headrace {
namespace {

View split_view(const Shape& input, const Dims& axes, std::int64_t parts, int port) {
  if (axes.size() != 1) reject("the axis must be a single value, but has {}", axes.size());
  const int axis = normalize_axis(axes[0], input.rank());
  View view = View::whole(input);
  if (input[axis] == kUnknownDim) return view;
  if (input[axis] % parts != 0) {
    reject("axis {} of {} cannot be split into {} equal parts", axis, to_string(input), parts);
  }
  view.shape[axis] /= parts;
  view.offset = port * view.shape[axis] * view.strides[axis];
  return view;
}

View unstacked_view(const Shape& input, int axis, std::int64_t parts, int port) {
  if (input[axis] != kUnknownDim && input[axis] != parts)
    reject("axis {} of {} does not have {} parts", axis, to_string(input), parts);
  View view = View::whole(input);
  view.offset = port * view.strides[axis];
  view.shape.erase(axis);
  view.strides.erase(axis);
  return view;
}

View block_view(const Shape& input, const Dims& begin, const Dims& size) {
  View view = View::whole(input);
  bool fits = begin.size() == input.rank() && size.size() == input.rank();
  for (int axis = 0; fits && axis < input.rank(); ++axis) {
    const bool is_known = input[axis] != kUnknownDim;
    const std::int64_t rest = input[axis] - begin[axis];
    fits = begin[axis] >= 0 && size[axis] >= -1 &&
           (!is_known || std::max<std::int64_t>(size[axis], 0) <= rest);
    view.shape[axis] = size[axis] == -1 && is_known ? rest : size[axis];
    view.offset += begin[axis] * view.strides[axis];
  }
  if (!fits) {
    reject("a slice of size [{}] at [{}] does not fit in {}", fmt::join(size, ","),
           fmt::join(begin, ","), to_string(input));
  }
  return view;
}

View selected_view(const Shape& input, const StridedSlice::Selection& selection) {
  const Dims strides = row_major_strides(input);
  View view{selection.shape, Dims::filled(selection.shape.rank(), 0)};
  // Axes of length 1 come and go; the others keep their order.
  for (int axis = 0, kept = 0; axis < input.rank(); ++axis) {
    view.offset += selection.first[axis] * strides[axis];
    if (selection.count[axis] == 1) continue;
    while (view.shape[kept] == 1) ++kept;
    view.strides[kept++] = selection.step[axis] * strides[axis];
  }
  return view;
}

}  // namespace

View View::whole(const Shape& shape) { return {shape, row_major_strides(shape)}; }

Dims View::broadcast_strides(int rank) const {
  Dims steps = Dims::filled(rank, 0);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1) steps[rank - shape.rank() + axis] = strides[axis];
  }
  return steps;
}

void join_axes(Dims& dims, std::span<Dims> strides) {
  for (int axis = dims.size() - 1; axis >= 0; --axis) {
    const auto is_contiguous = [&](const Dims& steps) {
      return steps[axis] == steps[axis + 1] * dims[axis + 1];
    };
    const bool joins_next = axis + 1 < dims.size() && std::ranges::all_of(strides, is_contiguous);
    if (joins_next) dims[axis + 1] *= dims[axis];
    if (!joins_next && dims[axis] != 1) continue;
    dims.erase(axis);
    for (Dims& steps : strides) steps.erase(axis);
  }
  if (!dims.empty()) return;
  dims = {1};
  std::ranges::fill(strides, Dims{1});
}

bool Slicer::handles(const Node& node) {
  return node.op == "Split" || node.op == "Unpack" || node.op == "Slice" ||
         node.op == "StridedSlice";
}

std::int64_t Slicer::output_count(const Node& node) {
  if (node.op == "Split") return node.attr<std::int64_t>("num_split");
  return node.op == "Unpack" ? node.attr<std::int64_t>("num") : 1;
}

Slicer::Slicer(const Node& node) {
  using Indices = std::span<const Dims>;
  if (node.op == "Split") {
    rule_ = [parts = node.attr<std::int64_t>("num_split")](const Shape& input, Indices indices,
                                                           int port) {
      return split_view(input, indices[0], parts, port);
    };
  } else if (node.op == "Unpack") {
    rule_ = [axis = node.attr<std::int64_t>("axis"), parts = output_count(node)](
                const Shape& input, Indices /*indices*/, int port) {
      return unstacked_view(input, normalize_axis(axis, input.rank()), parts, port);
    };
  } else if (node.op == "Slice") {
    rule_ = [](const Shape& input, Indices indices, int /*port*/) {
      return block_view(input, indices[0], indices[1]);
    };
  } else {
    rule_ = [slice = StridedSlice(node)](const Shape& input, Indices indices, int /*port*/) {
      return selected_view(input, slice.select(input, indices[0], indices[1], indices[2]));
    };
  }
}

std::optional<std::vector<Dims>> constant_indices(const Node& node) {
  std::vector<Dims> indices;
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    if (i == Slicer::data_input(node)) continue;
    if (!node.inputs[i].constant()) return std::nullopt;
    indices.push_back(to_dims(*node.inputs[i].constant()));
  }
  return indices;
}

}  // namespace headrace

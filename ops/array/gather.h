#pragma once

#include <headrace/node.h>

namespace headrace {

/// The axes of a gather, counted from the front.
struct GatherAxes {
  /// Both shapes must have ranks. Throws if they do not fit the axes, or each other.
  GatherAxes(const Shape& params, const Shape& indices, std::int64_t given_axis,
             std::int64_t given_batch_dims);

  int axis;
  int batch_dims;
  Shape output;
};

/// Of an op whose second input has the indices.
double gather_cost(const Node& node);

}  // namespace headrace

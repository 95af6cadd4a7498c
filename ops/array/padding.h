#pragma once

#include <headrace/node.h>

namespace headrace {

/// What is added to, or cropped from, the two ends of each axis.
struct Margins {
  /// From a matrix with a row for each axis. Throws if an amount is negative.
  explicit Margins(const Tensor& amounts);

  Dims before;
  Dims after;
};

Shape padded_shape(const Shape& input, const Margins& margins);

/// How many elements at an edge a MirrorPad does not repeat.
int unmirrored_edge(const Node& node);

}  // namespace headrace

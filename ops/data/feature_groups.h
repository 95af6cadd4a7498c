#pragma once

#include <vector>

#include <headrace/node.h>

namespace headrace {

/// What the attributes of a parser say of an Example's features, or of a SequenceExample's context
/// or feature lists. Its outputs are the indices, values and shapes of the sparse features, the
/// values and perhaps the lengths of the dense ones, and the values and splits of the ragged ones.
struct FeatureGroup {
  std::vector<DType> sparse;
  std::vector<DType> dense;
  std::vector<Shape> dense_shapes;
  std::vector<DType> ragged;
  std::vector<DType> ragged_splits;
  std::size_t first_port = 0;
  bool are_lists = false;
  bool has_lengths = false;
};

/// One for an Example, and two for a SequenceExample. Throws if the attributes disagree.
std::vector<FeatureGroup> feature_groups(const Node& node);

}  // namespace headrace

#pragma once

#include <headrace/node.h>

// What the shape rule and the kernel of RaggedTensorToTensor share.
namespace headrace {

enum class Partition : std::uint8_t { kFirstDimSize, kValueRowIds, kRowSplits };

/// One for each of the node's inputs from the fourth on.
std::vector<Partition> partition_kinds(const Node& node);

/// The `shape` input, where -1 leaves a dimension open, or as a scalar all of them.
Shape wanted_dense_shape(const Tensor& shape);
/// That shape, with what the values of a ragged tensor of `depth` levels add to it.
Shape padded_ragged_shape(const Shape& wanted, const Shape& values, int depth);

}  // namespace headrace

#pragma once

#include <headrace/node.h>

#include "ops/array/padding.h"
#include "ops/shapes/slices.h"

// Ops that move blocks of the spatial axes to the batch or the depth, and back.
namespace headrace {

/// The attribute `block_size`, which is at least 2.
std::int64_t block_size_attr(const Node& node);

Shape space_to_batch_shape(const Shape& input, const Dims& block, const Margins& paddings);
Shape batch_to_space_shape(const Shape& input, const Dims& block, const Margins& crops);

/// The attributes of a DepthToSpace or SpaceToDepth.
struct DepthBlocks {
  explicit DepthBlocks(const Node& node);
  Shape output_shape(const Shape& input) const;
  /// The deep form's elements, in the order that they have in the spatial form.
  View in_spatial_order(const Shape& deep) const;

  std::int64_t size;
  bool to_space;
  int depth_axis;
  int height_axis;  // the width follows
};

}  // namespace headrace

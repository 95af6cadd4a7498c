#pragma once

#include <headrace/node.h>

// The shapes of resized images, for inference and kernels alike. `size` is null where it is not
// known. Each throws if no run could succeed.
namespace headrace {

Shape resized_shape(const Shape& images, const Tensor* size);
Shape crops_shape(const Shape& images, const Shape& boxes, const Shape& box_indices,
                  const Tensor* size);

/// Throws if a node has both `align_corners` and `half_pixel_centers` set.
void check_pixel_alignment(const Node& node);

}  // namespace headrace

#pragma once

#include "ops/array/padding.h"

// For inference and kernels alike. Each throws if no run could succeed.
namespace headrace {

/// The shape of the images that were resized, which must fit the gradient's batch and channels.
Shape resize_source_shape(const Shape& gradient, const Shape& images);
/// The same for the images that `boxes` were cut from.
Shape crop_source_shape(const Shape& gradient, const Shape& images, const Shape& boxes,
                        const Shape& box_indices);
/// What a MirrorPad was given. `edge` is its `unmirrored_edge`.
Shape unmirrored_shape(const Shape& padded, const Margins& margins, int edge);

}  // namespace headrace

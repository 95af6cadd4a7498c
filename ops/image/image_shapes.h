#pragma once

#include <headrace/node.h>

// For inference and kernels alike. Each throws if no run could succeed.
namespace headrace {

/// Of `least_rank` or more, with three channels last.
Shape rgb_shape(const Shape& images, int least_rank);

/// `size` is null where it is not known.
Shape projected_shape(const Shape& images, const Shape& transforms, const Tensor* size);

}  // namespace headrace

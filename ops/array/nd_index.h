#pragma once

#include <headrace/shape.h>

namespace headrace {

/// The shape of the slices of `tensor` that `indices` name, each with one row of its last axis.
Shape nd_slices_shape(const Shape& tensor, const Shape& indices);

}  // namespace headrace

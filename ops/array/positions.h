#pragma once

#include <headrace/shape.h>

namespace headrace {

/// Of the places of `values` among `sorted`, row by row. Throws if they do not fit.
Shape bounds_shape(const Shape& sorted, const Shape& values);

/// Of the coordinates that flat `indices` have in an array whose sizes are a tensor of shape
/// `dims`.
Shape coordinates_shape(const Shape& indices, const Shape& dims);

/// The axis along which a UniqueV2 compares slices, from its list of one axis or none.
int unique_axis(const Shape& input, const Dims& axes);

}  // namespace headrace

#pragma once

#include <headrace/node.h>

namespace headrace {

/// A narrower dtype adds a last axis, and a wider one uses up the last axis.
Shape bitcast_shape(const Shape& input, DType from, DType to);

}  // namespace headrace

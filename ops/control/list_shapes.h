#pragma once

#include <headrace/tensor.h>

namespace headrace {

/// From an `element_shape` input: -1 for an unknown dimension, or alone for an unknown rank.
Shape partial_shape(const Tensor& dims);

}  // namespace headrace

#pragma once

#include <headrace/tensor.h>

namespace headrace {

/// On a TensorListStack: an empty list gives 0 for the sizes that are not known, as in ONNX.
inline constexpr const char* kMayBeEmptyAttr = "_may_be_empty";

/// From an `element_shape` input: -1 for an unknown dimension, or alone for an unknown rank.
Shape partial_shape(const Tensor& dims);

}  // namespace headrace

#pragma once

#include <headrace/node.h>

namespace headrace {

/// The shape of the slices of `tensor` that `indices` name, each with one row of its last axis.
Shape nd_slices_shape(const Shape& tensor, const Shape& indices);

/// From the attribute `bad_indices_policy`.
bool ignores_bad_indices(const Node& node);

}  // namespace headrace

#pragma once

#include <headrace/shape.h>

// The shape [batch, classes] that a cross entropy works on. Each throws if no run could succeed.
namespace headrace {

Shape dense_entropy_shape(const Shape& logits, const Shape& labels);
Shape sparse_entropy_shape(const Shape& logits, const Shape& labels);

}  // namespace headrace

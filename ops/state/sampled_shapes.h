#pragma once

#include <headrace/tensor.h>

namespace headrace {

/// For Multinomial. `count` is null where it is not known.
Shape drawn_classes_shape(const Shape& logits, const Tensor* count);

}  // namespace headrace

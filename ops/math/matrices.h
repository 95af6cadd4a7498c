#pragma once

#include <headrace/shape.h>

namespace headrace {

/// All axes but the last two, which must be of one size.
Shape batch_of_square_matrices(const Shape& input);

}  // namespace headrace

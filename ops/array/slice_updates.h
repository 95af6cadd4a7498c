#pragma once

#include <headrace/shape.h>

namespace headrace {

/// Throws unless `block` fits in `whole`, and `starts` is the shape of one index for each axis.
void check_dynamic_block(const Shape& whole, const Shape& block, const Shape& starts);

}  // namespace headrace

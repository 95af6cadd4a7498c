#pragma once

#include <headrace/kernel.h>

#include "ops/shapes/slices.h"

namespace headrace {

/// Throws unless `block` fits in `whole`, and `starts` is the shape of one index for each axis.
void check_dynamic_block(const Shape& whole, const Shape& block, const Shape& starts);

/// Where input 4 goes in a tensor that inputs 1 to 3 slice, and how it is read to fill that.
struct SliceAssignment {
  SliceAssignment(const KernelContext& context, const Slicer& slicer, const Shape& whole);

  View source;
  View target;
};

}  // namespace headrace

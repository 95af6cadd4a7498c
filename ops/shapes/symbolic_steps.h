#pragma once

#include <headrace/symbolic_shapes.h>

#include "core/fail.h"

namespace headrace {

/// Does `work`, which may ask about earlier values, unless a limit is reached. A node that is bound
/// to fail tells nothing.
template <class Work>
void SymbolicShapes::step(const Work& work) {
  constexpr int kMostDepth = 64;
  if (depth_ >= kMostDepth || steps_left_ <= 0) return;
  --steps_left_;
  ++depth_;
  succeeds(work);
  --depth_;
}

}  // namespace headrace

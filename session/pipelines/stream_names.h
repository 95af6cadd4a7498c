#pragma once

#include <headrace/graph.h>

namespace headrace {

/// Writes the name of its stream on each random node in a function. TensorFlow inlines calls, so
/// there each call of a seeded node starts from the seed: an image and its mask that go through one
/// function are flipped alike. Here each such call gets a copy of the function.
void name_random_streams(Module& module);

}  // namespace headrace

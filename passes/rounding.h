#pragma once

#include <vector>

#include <headrace/graph.h>

namespace headrace {

/// By node id: whether a value goes, element by element, into a step such as a Floor, a comparison
/// or a cast to an integer. There its last bit can decide a whole unit, as in `Floor(41 / 41)`, so
/// even a pass that is free to round differently should leave it alone.
std::vector<bool> feeds_a_step(const Graph& graph);

inline constexpr const char* kFeedsAStep =
    "its result goes into a floor, a comparison or their like, where the last bit counts";

}  // namespace headrace

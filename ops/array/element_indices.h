#pragma once

#include <headrace/node.h>

namespace headrace {

/// For `_GatherElements` and `_ScatterElements`, whose indices have the rank of the tensor and each
/// replace one coordinate. Returns the axis. Throws if the indices reach further along another.
int indexed_axis(const Shape& tensor, const Shape& indices, std::int64_t axis);

enum class ScatterReduction : std::uint8_t { kNone, kAdd, kMul, kMax, kMin };
ScatterReduction scatter_reduction(const Node& node);

}  // namespace headrace

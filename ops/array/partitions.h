#pragma once

#include <span>
#include <vector>

#include <headrace/shape.h>

// Ops that cut a tensor into parts of unequal size, or put such parts together.
namespace headrace {

/// The sizes of a SplitV's parts, where one may be -1 for the rest of `dim`.
std::vector<std::int64_t> split_sizes(std::span<const std::int64_t> given, std::int64_t dim,
                                      std::int64_t parts);

/// How many rows a DynamicStitch has that had `rows` before it met these indices.
std::int64_t stitched_rows(std::int64_t rows, std::span<const std::int32_t> indices);

}  // namespace headrace

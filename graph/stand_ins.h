#pragma once

// A node of a file that cannot be spelled in our ops becomes an unknown op with these attributes.
namespace headrace {

/// Why an op that we know of cannot take this node.
inline constexpr const char* kObstacleAttr = "_obstacle";
/// The ops to report in place of its own: none if it only follows a node that we lack.
inline constexpr const char* kLacksAttr = "_lacks";

}  // namespace headrace

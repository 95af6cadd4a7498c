#pragma once

#include <headrace/graph.h>

namespace headrace {

/// Whether the node is a dataset stage that gives just what its input does, such as `take(-1)`.
bool is_idle_stage(const Module& module, const Node& stage);

}  // namespace headrace

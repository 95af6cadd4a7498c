#pragma once

#include "workbench/measure/peaks.h"
#include "workbench/measure/profile.h"

namespace headrace::workbench {

/// {"by_op", "by_node", "by_layer"}, each with the slowest row first. A node that passes made is
/// shared evenly among its source nodes. Without `peaks`, no row has a share of them.
Json time_shares(const Trace& trace, const std::vector<NodeRun>& nodes, Peaks* peaks);

}  // namespace headrace::workbench

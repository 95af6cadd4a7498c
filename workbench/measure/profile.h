#pragma once

#include "ops/runtime/stage_profile.h"
#include "workbench/subject.h"

namespace headrace::workbench {

using Events = std::vector<Trace::Event>;

/// The Trace Event format that Chrome and Perfetto open, with a track for each thread.
Json chrome_trace(const Trace& trace, const Events& events);

/// {"by_op", "by_node"}: rows of {"name", "calls", "seconds", "share"}, the slowest first. The time
/// of a node that passes made is shared evenly among its source nodes.
Json profile(const Trace& trace, const Events& events);

/// Rows of {"name", "op", "source_nodes", "elements", "seconds", "share"}, the bottleneck first.
Json stage_shares(const StageProfile& profile);

int threads_used(const Events& events);

struct WorkAndSpan {
  double work_seconds = 0;
  double critical_path_seconds = 0;
};

/// Of one run, taking for each node the least time that it was seen to need.
WorkAndSpan work_and_span(const Trace& trace, const Events& events);

}  // namespace headrace::workbench

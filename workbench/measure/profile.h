#pragma once

#include "ops/runtime/stage_profile.h"
#include "workbench/measure/work.h"
#include "workbench/subject.h"

namespace headrace::workbench {

using Events = std::vector<Trace::Event>;

/// One event, as the user knows it. Inside a call, names have the call's before them, as they would
/// after inlining.
struct NodeRun {
  const Trace::Event* event;
  std::string name;
  std::vector<std::string> origins;  // each once
  double seconds;                    // without those of the events inside it
  Work work = {};
};

/// In the order of their starts.
std::vector<NodeRun> node_runs(const Trace& trace, const Events& events);

/// The Trace Event format that Chrome and Perfetto open, with a track for each thread.
Json chrome_trace(const Trace& trace, const Events& events);

/// Rows of {"name", "op", "source_nodes", "elements", "calls", "seconds", "share"}, the
/// bottleneck first.
Json stage_shares(const StageProfile& profile);

int threads_used(const Events& events);

struct WorkAndSpan {
  double work_seconds = 0;
  double critical_path_seconds = 0;
};

/// Of one run, taking for each node the least time that it was seen to need.
WorkAndSpan work_and_span(const Trace& trace, const Events& events);

}  // namespace headrace::workbench

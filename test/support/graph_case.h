#pragma once

#include <iosfwd>
#include <map>
#include <string>
#include <vector>

#include <headrace/ops.h>
#include <headrace/session.h>

#include "workbench/check/behavior.h"
#include "workbench/random/random_graph.h"

namespace headrace {

namespace workbench {
/// The part of the graph that runs, as `.hr` text, and then the signature and the feeds.
std::ostream& operator<<(std::ostream& out, const GraphCase& graph);
}  // namespace workbench

using workbench::GraphCase;

/// Cases that each run less: with fewer runs, fetches or targets, or with an inner value fed.
std::vector<GraphCase> simpler_cases(const GraphCase& graph);

/// Each run's results up to the first failure, and the variables if there was none. `rewritten`, if
/// given, stands in for the case's module once that has initialized the variables.
workbench::Behavior behavior_of(const GraphCase& graph, const SessionOptions& options,
                                const Module* rewritten = nullptr);

/// Empty if all bits are the same, but for those of NaNs, and the same runs fail.
std::string difference_between(const workbench::Behavior& wanted, const workbench::Behavior& got);

}  // namespace headrace

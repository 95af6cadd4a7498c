#pragma once

#include <string>

#include <headrace/graph.h>

#include "workbench/check/behavior.h"

// Runs graphs that may be nonsense, for a bounded time.
namespace headrace {

/// Whether a run could read a file.
bool may_touch_files(const Module& module);

struct GraphTrial {
  /// Runs the first few sinks in turn, or else just the node `only`, and reads a little of any
  /// dataset. Placeholders get their samples, or seeded values.
  GraphTrial(const Module& module, const std::string& passes, const std::string& only = "");

  /// What no graph may cause: an internal error, or a result that is not of its inferred type.
  std::string fault;
  /// Ends early where a run met a limit or something unsupported, which a pass may do away with.
  workbench::Behavior behavior;
};

/// What is wrong with running the module without passes and with the default ones, or "". Unless
/// the graph has state, and so may have races, the two must agree.
std::string fault_in_running(const Module& module);

}  // namespace headrace

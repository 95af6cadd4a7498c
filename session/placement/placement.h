#pragma once

#include <unordered_map>

#include "ops/runtime/accelerator.h"
#include "passes/hooks.h"

namespace headrace {

struct Placement {
  /// Null for a node on the host.
  const DeviceStep* step_of(const Node& node) const {
    const auto found = steps.find(&node);
    return found == steps.end() ? nullptr : &found->second;
  }

  std::unordered_map<const Node*, DeviceStep> steps;
  DevicePlanFacts facts;
};

/// Chooses a side for each node of the main graph, and of its branches, loops and calls, each of
/// which gets functions of its own. Inserts the copies between the sides, and spreads the main
/// graph's branches over the device's streams. Results are left where they are computed. Tells
/// `hooks` of each choice, as a pass named `placement`.
Placement place(Module& module, const Accelerator& accelerator, const PassHooks& hooks = {});

/// Inlines what calls are left, since a function runs on one stream.
void inline_for_placement(Module& module);

}  // namespace headrace

#pragma once

#include <optional>

#include "ops/runtime/accelerator.h"
#include "passes/hooks.h"

namespace headrace {

struct Placement {
  std::vector<std::optional<DeviceStep>> steps;  // by node id; nothing for a node on the host
  DevicePlanFacts facts;
};

/// Chooses a side for each node of the main graph, inserts the copies between the sides, and
/// spreads the device's branches over its streams. Functions that nodes call stay on the host.
/// Results are left where they are computed. Tells `hooks` of each choice, as a pass named
/// `placement`.
Placement place(Module& module, const Accelerator& accelerator, const PassHooks& hooks = {});

/// Inlines what calls are left. A function runs on the host, so otherwise the pass `inline` would
/// decide on which side its nodes run, and with that how they round.
void inline_for_placement(Module& module);

}  // namespace headrace

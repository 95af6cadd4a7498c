#pragma once

#include <headrace/graph.h>

#include "ops/runtime/resources.h"

namespace headrace {

/// For a session that runs `freeze`, which sees only the module of one signature. Keeps that pass
/// from the variables that the session's other signatures may have changed, and throws if this one
/// may change a variable that they have frozen. Reads must be explicit.
void reconcile_frozen_variables(Module& module, ResourceManager& resources);

}  // namespace headrace

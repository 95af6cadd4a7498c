#pragma once

#include <headrace/graph.h>

#include "ops/runtime/resources.h"

namespace headrace {

/// Each plan's passes fold the same weights again. This gives the module's large constants the
/// memory of equal ones that the session's other plans hold, so their packed forms are shared too.
void share_constants(Module& module, ResourceManager& resources);

}  // namespace headrace

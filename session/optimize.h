#pragma once

#include "passes/hooks.h"
#include "passes/pipeline.h"
#include "session/binding.h"

namespace headrace {

/// Runs the passes on a binding, folding constants with the CPU's kernels on `workers`.
PassReport optimize_binding(Binding& binding, const Pipeline& pipeline, Workers& workers,
                            const PassHooks& hooks);

}  // namespace headrace

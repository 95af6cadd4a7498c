#pragma once

#include "passes/hooks.h"
#include "passes/pipeline.h"

namespace headrace {

/// Runs a pipeline over the main graph and every function, verifying the module after each pass
/// that changes it. An error names the pass, and leaves the module half rewritten.
PassReport run_passes(const Pipeline& pipeline, const PassRegistry& registry, Module& module,
                      const Evaluator& evaluate, const PassHooks& hooks = {},
                      const Device* kernels = nullptr);

}  // namespace headrace

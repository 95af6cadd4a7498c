#pragma once

#include "ops/runtime/accelerator.h"
#include "ops/runtime/resources.h"
#include "passes/hooks.h"
#include "passes/pipeline.h"
#include "session/binding.h"

namespace headrace {

/// Each node that is asked for, once, with all its outputs, so that its name can be given back.
/// With no fetch or target, the module's interface, or else the nodes that nothing uses.
Signature whole_nodes(const Module& module, const Signature& signature);

/// Runs the passes on a binding, folding constants with the CPU's kernels on `workers`. `resources`
/// are those of the session that is to run it, if any. `accelerator` is null for the CPU.
PassReport optimize_binding(Binding& binding, const Pipeline& pipeline, Workers& workers,
                            const Accelerator* accelerator, const PassHooks& hooks,
                            ResourceManager* resources = nullptr);

/// Gives each composite node that the passes have left, and that has no kernel, its formula.
void expand_ops_without_kernels(Module& module);

}  // namespace headrace

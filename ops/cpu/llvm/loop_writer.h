#pragma once

#include <deque>

#include <llvm-c/Core.h>

#include "ops/cpu/fusion/tile_code.h"

namespace headrace::cpu {

/// Adds a NativeLoop::Function of this name to the module, for a processor with these features.
/// Where a step is not a few instructions, the code calls its precompiled loop, through an entry of
/// `called`, which must outlive it.
void write_loop(LLVMModuleRef module, const char* name, std::string_view features,
                const LoopBody& body, const std::vector<bool>& is_scalar,
                std::deque<Operation>& called);

}  // namespace headrace::cpu

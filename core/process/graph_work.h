#pragma once

#include "core/block_pool.h"
#include "core/process/float_mode.h"
#include "core/process/fork.h"

namespace headrace {

/// What each entry point holds while it builds, reads, writes, optimizes or plans a graph.
struct GraphWork {
  ForkBarrier no_fork;
  DefaultFloatMode float_mode;
  UnrecycledBlocks memory;
};

}  // namespace headrace

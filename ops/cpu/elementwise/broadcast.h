#pragma once

#include <span>

#include <headrace/kernel.h>

#include "ops/cpu/elementwise/loops.h"

namespace headrace::cpu {

/// Runs `loop` over `inputs`, which must broadcast to `shape`, on the context's threads. `out` may
/// be the memory of an input of that shape.
void run_broadcast(const KernelContext& context, const Loop& loop,
                   std::span<const Tensor* const> inputs, DType out_dtype, const Shape& shape,
                   void* out);

}  // namespace headrace::cpu

#pragma once

#include <headrace/kernel.h>

#include "ops/runtime/ragged.h"

namespace headrace::cpu {

/// The first `depth` inputs as row splits, and the next as the values. It is checked.
Ragged ragged_input(const KernelContext& context, int depth);
/// Sets the first outputs to the splits, and the next to the values.
void output_ragged(KernelContext& context, Ragged ragged, DType splits_dtype);
/// int64 splits as int32 or int64. Throws if they do not fit.
Tensor splits_as(DType dtype, Tensor splits);

}  // namespace headrace::cpu

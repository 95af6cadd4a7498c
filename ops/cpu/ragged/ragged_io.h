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
/// Throws unless the ids are sorted, and below `rows`.
Tensor splits_of_row_ids(const Tensor& ids, std::int64_t rows);

Sparse ragged_as_sparse(const KernelContext& context, const Ragged& ragged);

}  // namespace headrace::cpu

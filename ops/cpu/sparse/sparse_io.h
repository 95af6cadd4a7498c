#pragma once

#include <headrace/kernel.h>

#include "ops/cpu/base/pooled_vector.h"
#include "ops/runtime/sparse.h"

namespace headrace::cpu {

/// Positions among the entries of a sparse tensor.
using EntryList = PooledVector<std::int64_t>;

/// From inputs that lie `stride` apart. Their shapes are checked, but not the indices.
Sparse sparse_input(const KernelContext& context, int first, int stride = 1);
void output_sparse(KernelContext& context, Sparse sparse, int first = 0, int stride = 1);

/// Copies of these rows of a tensor.
Tensor picked_rows(const Tensor& tensor, Int64s rows);

/// The rows of tensors that differ only in their first dimension.
Tensor joined_rows(std::span<const Tensor> parts);

/// The rows of an int64 matrix in row-major order. Equal ones keep theirs.
EntryList row_major_order(const KernelContext& context, const Tensor& indices);

/// Where each run of rows of an int64 tensor starts whose first `columns` numbers are equal, and
/// then the number of rows.
EntryList group_starts(const Tensor& rows, int columns);

/// The row that each value of a ragged level is in.
EntryList row_ids_of(Int64s splits);

}  // namespace headrace::cpu

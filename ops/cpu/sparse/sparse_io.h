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

/// The rows of an int64 matrix in row-major order. Equal ones keep theirs.
EntryList row_major_order(const KernelContext& context, const Tensor& indices);

/// Where an index that is within its bounds lies in a dense tensor.
inline std::int64_t dense_offset(Int64s index, Int64s dims) {
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < index.size(); ++axis)
    offset = offset * dims[axis] + index[axis];
  return offset;
}

}  // namespace headrace::cpu

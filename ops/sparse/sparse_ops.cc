#include "core/fail.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace {

void add_ragged_ops(OpRegistry& ops);

namespace {

Shape sparse_bincount_rule(const Node& node) {
  const Shape dense = listed_shape(node, 2);
  const Tensor* size = node.inputs[3].constant();
  const std::int64_t bins = size ? scalar_index(*size, "the size") : kUnknownDim;
  if (size && bins < 0) reject("the size {} is negative", bins);
  if (!dense.has_rank()) return dense;
  return dense.rank() > 1 ? Shape{dense[0], bins} : Shape{bins};
}

}  // namespace

void add_sparse_ops(OpRegistry& ops) {
  ops.add(OpDef("SparseToDense",
                "sparse_indices: Tindices, output_shape: Tindices, sparse_values: T, "
                "default_value: T -> dense: T")
              .attr("validate_indices", true)
              .shape([](const Node& node) { return listed_shape(node, 1); }));
  ops.add(OpDef("SparseBincount",
                "indices: int64, values: Tidx, dense_shape: int64, size: Tidx, weights: T -> "
                "output: T")
              .attr("binary_output", false)
              .shape(sparse_bincount_rule));
  add_ragged_ops(ops);
}

}  // namespace headrace

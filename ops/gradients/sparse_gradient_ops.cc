#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

// The gradients of embedding lookups, and of ops that add or drop the entries of a sparse tensor
// or pack a ragged one.
namespace headrace {
namespace {

/// A vector with an element for each row of an input.
Shape one_for_each_row(const Node& node, int input, int rank) {
  const Shape& shape = node.inputs[input].shape();
  require_rank(shape, rank, "the indices");
  return {shape.has_rank() ? shape[0] : kUnknownDim};
}

Shape gradient_with_rows(const Node& node, std::int64_t rows) {
  return with_rows(node.inputs[0].shape(), rows, "the gradient");
}

Shape dense_segment_gradient_rule(const Node& node) {
  const Tensor* rows = node.inputs[3].constant();
  return gradient_with_rows(
      node, rows ? std::max(scalar_index(*rows, "the number of rows"), kUnknownDim) : kUnknownDim);
}

}  // namespace

void add_sparse_gradient_ops(OpRegistry& ops) {
  const std::string segments = "grad: T, indices: Tidx, segment_ids: Tsegmentids, ";
  for (const std::string name : {"SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN"}) {
    ops.add(OpDef(name + "Grad", segments + "output_dim0: int32 -> output: T")
                .shape(dense_segment_gradient_rule));
    ops.add(OpDef(name + "GradV2",
                  segments + "dense_output_dim0: int32 -> output: T, sorted_unique_indices: Tidx")
                .shapes([](const Node& node) {
                  return std::vector{gradient_with_rows(node, kUnknownDim), Shape::of_rank(1)};
                }));
  }
  for (const char* name : {"SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad"}) {
    ops.add(
        OpDef(name, "reverse_index_map: int64, grad_values: T -> d_values: T, d_default_value: T")
            .shapes([](const Node& node) {
              return std::vector{one_for_each_row(node, 0, 1), Shape()};
            }));
  }
  ops.add(OpDef("SparseAddGrad",
                "backprop_val_grad: T, a_indices: int64, b_indices: int64, sum_indices: int64 -> "
                "a_val_grad: T, b_val_grad: T")
              .shapes([](const Node& node) {
                return std::vector{one_for_each_row(node, 1, 2), one_for_each_row(node, 2, 2)};
              }));
  ops.add(OpDef("SparseSliceGrad",
                "backprop_val_grad: T, input_indices: int64, input_start: int64, "
                "output_indices: int64 -> val_grad: T")
              .shape([](const Node& node) { return one_for_each_row(node, 1, 2); }));
  ops.add(OpDef("RaggedTensorToVariantGradient",
                "encoded_ragged_grad: variant, row_splits: Tsplits, dense_values_shape: int32 -> "
                "dense_values_grad: Tvalues")
              .shape([](const Node& node) { return listed_shape(node, 2); }));
}

}  // namespace headrace

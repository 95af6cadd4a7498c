#include "core/elements.h"
#include "core/fail.h"
#include "ops/ragged/dense_shape.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

std::int64_t rows_of_splits(const Value& splits) {
  require_rank(splits.shape(), 1, "row splits");
  const std::int64_t size = splits.shape().num_elements();
  return size > 0 ? size - 1 : kUnknownDim;
}

Shape ragged_to_tensor_rule(const Node& node) {
  const std::vector<Partition> kinds = partition_kinds(node);
  const bool has_size = kinds[0] == Partition::kFirstDimSize;
  const Value& wanted = node.inputs[0];
  const Shape limits = wanted.constant()            ? wanted_dense_shape(*wanted.constant())
                       : wanted.shape().rank() == 1 ? computed_shape(wanted)
                                                    : Shape::unknown();
  Shape shape = padded_ragged_shape(limits, node.inputs[1].shape(),
                                    static_cast<int>(kinds.size()) - (has_size ? 1 : 0));
  if (wanted.constant() && shape.rank() > 0 && shape[0] == kUnknownDim && !has_size)
    shape[0] = rows_of_splits(node.inputs[3]);
  return shape;
}

std::vector<Shape> ragged_to_sparse_rule(const Node& node) {
  const Shape& values = node.inputs.back().shape();
  require_least_rank(values, 1, "the values");
  const std::int64_t rank =
      values.has_rank() ? values.rank() + std::ssize(node.inputs) - 1 : kUnknownDim;
  return {{values.num_elements(), rank}, {values.num_elements()}, {rank}};
}

std::vector<Shape> ragged_range_rule(const Node& node) {
  Shape rows = Shape::of_rank(1);
  bool are_scalars = true;
  for (const Value& input : node.inputs) {
    if (input.shape().rank() > 0) rows = rows.merged_with(input.shape());
    are_scalars = are_scalars && input.shape().is_scalar();
  }
  return {{are_scalars ? 2 : dim_sum(rows[0], 1)}, {kUnknownDim}};
}

std::vector<Shape> levels_and_values(std::int64_t depth, const Shape& values) {
  std::vector<Shape> shapes(depth, Shape::of_rank(1));
  shapes.push_back(values);
  return shapes;
}

std::vector<Shape> ragged_gather_rule(const Node& node) {
  return levels_and_values(node.attr<std::int64_t>("OUTPUT_RAGGED_RANK"),
                           with_rows(node.inputs.end()[-2].shape(), kUnknownDim, "the values"));
}

Shape ragged_to_variant_rule(const Node& node) {
  if (!node.attr<bool>("batched_input")) return {};
  if (node.inputs.size() > 1) return {rows_of_splits(node.inputs[0])};
  require_least_rank(node.inputs[0].shape(), 1, "a batch");
  return {node.inputs[0].shape().has_rank() ? node.inputs[0].shape()[0] : kUnknownDim};
}

std::vector<Shape> ragged_from_variant_rule(const Node& node) {
  return levels_and_values(node.attr<std::int64_t>("output_ragged_rank"), Shape::unknown());
}

Shape ragged_bincount_rule(const Node& node) {
  const Tensor* size = node.inputs[2].constant();
  const std::int64_t bins = size ? scalar_index(*size, "the size") : 0;
  if (bins < 0) reject("the size {} is negative", bins);
  return {rows_of_splits(node.inputs[0]), size ? bins : kUnknownDim};
}

}  // namespace

std::vector<Partition> partition_kinds(const Node& node) {
  std::vector<Partition> kinds;
  for (const std::string& name : node.list_attr<std::string>("row_partition_types")) {
    const bool is_first = kinds.empty();
    if (name == "ROW_SPLITS") {
      kinds.push_back(Partition::kRowSplits);
    } else if (name == (is_first ? "FIRST_DIM_SIZE" : "VALUE_ROWIDS")) {
      kinds.push_back(is_first ? Partition::kFirstDimSize : Partition::kValueRowIds);
    } else {
      reject("row partition {} cannot be '{}'", kinds.size(), name);
    }
  }
  if (kinds.size() + 3 != node.inputs.size() || kinds == std::vector{Partition::kFirstDimSize})
    reject("row_partition_types does not describe the tensors that partition the rows");
  return kinds;
}

Shape wanted_dense_shape(const Tensor& shape) {
  const Dims dims = to_dims(shape);
  if (shape.rank() == 0 && dims[0] == kUnknownDim) return Shape::unknown();
  if (shape.rank() == 0 || std::ranges::any_of(dims, [](auto dim) { return dim < kUnknownDim; }))
    reject("{} is no shape", to_string(shape));
  return Shape(dims);
}

Shape padded_ragged_shape(const Shape& wanted, const Shape& values, int depth) {
  return wanted.merged_with(
      chained_shape(Shape::of_rank(depth), with_rows(values, kUnknownDim, "the values")));
}

void add_ragged_ops(OpRegistry& ops) {
  const auto add = [&](OpDef def) { ops.add(def.attr("Tsplits", DType::kInt64)); };
  ops.add(OpDef("RaggedTensorToTensor",
                "shape: Tshape, values: T, default_value: T, "
                "row_partition_tensors: num_row_partition_tensors*Tindex -> result: T")
              .shape(ragged_to_tensor_rule));
  add(OpDef("RaggedTensorToSparse",
            "rt_nested_splits: RAGGED_RANK*Tsplits, rt_dense_values: T -> "
            "sparse_indices: int64, sparse_values: T, sparse_dense_shape: int64")
          .shapes(ragged_to_sparse_rule));
  add(OpDef("RaggedRange",
            "starts: T, limits: T, deltas: T -> rt_nested_splits: Tsplits, rt_dense_values: T")
          .shapes(ragged_range_rule));
  add(OpDef("RaggedGather",
            "params_nested_splits: PARAMS_RAGGED_RANK*Tsplits, params_dense_values: Tvalues, "
            "indices: Tindices -> output_nested_splits: OUTPUT_RAGGED_RANK*Tsplits, "
            "output_dense_values: Tvalues")
          .attr("OUTPUT_RAGGED_RANK", 0)
          .shapes(ragged_gather_rule));
  add(OpDef("RaggedTensorToVariant",
            "rt_nested_splits: RAGGED_RANK*Tsplits, rt_dense_values: Tvalues -> "
            "encoded_ragged: variant")
          .attr("RAGGED_RANK", 0)
          .shape(ragged_to_variant_rule));
  add(OpDef("RaggedTensorFromVariant",
            "encoded_ragged: variant -> output_nested_splits: output_ragged_rank*Tsplits, "
            "output_dense_values: Tvalues")
          .attr("output_ragged_rank", 0)
          .shapes(ragged_from_variant_rule));
  ops.add(
      OpDef("RaggedBincount", "splits: int64, values: Tidx, size: Tidx, weights: T -> output: T")
          .attr("binary_output", false)
          .shape(ragged_bincount_rule));
}

}  // namespace headrace

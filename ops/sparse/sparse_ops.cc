#include <headrace/builder.h>

#include "core/elements.h"
#include "core/fail.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"
#include "ops/sparse/sparse_shapes.h"

namespace headrace {

void add_sparse_input_ops(OpRegistry& ops);
void add_ragged_ops(OpRegistry& ops);

namespace {

constexpr const char* kSparseOutputs =
    "output_indices: int64, output_values: T, output_shape: int64";

/// The length of a vector, if it is known.
std::int64_t known_length(const Value& vector) {
  return vector.shape().rank() == 1 ? vector.shape()[0] : kUnknownDim;
}

/// For a sparse result with as many axes as the sparse tensor whose shape is this input.
auto sparse_like(int input) {
  return [input](const Node& node) { return sparse_shapes(known_length(node.inputs[input])); };
}

/// What is known of the shape of the sparse tensor whose shape is this input.
Shape sparse_dense_shape(const Node& node, int input) {
  const std::int64_t rank = known_length(node.inputs[input]);
  return rank < 0 || rank > kMaxRank ? Shape::unknown() : listed_shape(node, input);
}

Shape shape_of_values(const Node& node) { return {known_length(node.inputs[1])}; }

Shape sparse_bincount_rule(const Node& node) {
  const Shape dense = sparse_dense_shape(node, 2);
  const Tensor* size = node.inputs[3].constant();
  const std::int64_t bins = size ? scalar_index(*size, "the size") : kUnknownDim;
  if (size && bins < 0) reject("the size {} is negative", bins);
  if (!dense.has_rank()) return Shape::unknown();
  return dense.rank() > 1 ? Shape{dense[0], bins} : Shape{bins};
}

std::vector<Shape> sparse_reshape_rule(const Node& node) {
  const Shape indices = node.inputs[0].shape().merged_with(Shape::of_rank(2));
  const std::int64_t rank = known_length(node.inputs[2]);
  return {{indices[0], rank}, {rank}};
}

std::vector<Shape> sparse_split_rule(const Node& node) {
  std::vector<Shape> shapes;
  for (const Shape& shape : sparse_shapes(known_length(node.inputs[3])))
    shapes.insert(shapes.end(), node.attr<std::int64_t>("num_split"), shape);
  return shapes;
}

std::vector<Shape> fill_rows_rule(const Node& node) {
  const Shape indices = node.op == "SparseFillEmptyRows"
                            ? Shape{kUnknownDim, known_length(node.inputs[2])}
                            : Shape::of_rank(1);
  return {indices, {kUnknownDim}, {kUnknownDim}, shape_of_values(node)};
}

Shape sparse_product_rule(const Node& node) {
  const Shape a = sparse_dense_shape(node, 2).merged_with(Shape::of_rank(2));
  const Shape b = node.inputs[3].shape().merged_with(Shape::of_rank(2));
  return {a[node.attr<bool>("adjoint_a") ? 1 : 0], b[node.attr<bool>("adjoint_b") ? 0 : 1]};
}

Shape sparse_reduction_rule(const Node& node) {
  const Shape input = sparse_dense_shape(node, 2);
  const Tensor* axes = node.inputs[3].constant();
  const bool keep_dims = node.attr<bool>("keep_dims");
  if (!axes || !input.has_rank()) return keep_dims ? same_rank(input) : Shape::unknown();
  return reduced_shape(input, axis_mask(to_dims(axes->reshaped({axes->size()})), input.rank()),
                       keep_dims);
}

Shape sparse_segment_rule(const Node& node) {
  const Tensor* count = node.inputs.size() > 3 ? node.inputs[3].constant() : nullptr;
  const std::int64_t rows =
      count ? filled_shape({scalar_index(*count, "num_segments")})[0] : kUnknownDim;
  return with_rows(node.inputs[0].shape(), rows, "the data");
}

/// Its operands are dense. That they are mostly zeros is only a hint.
std::vector<Expr> hinted_product(const Node& node, const std::vector<Expr>& inputs) {
  Builder& builder = inputs[0].builder();
  const auto as_float = [&](const Expr& input) {
    if (input.dtype() != DType::kFloat32 && input.dtype() != DType::kBFloat16)
      reject("its operands are float32 or bfloat16, not {}", to_string(input.dtype()));
    return builder.op("Cast", {input}, {{"DstT", DType::kFloat32}});
  };
  return {builder.op("MatMul", {as_float(inputs[0]), as_float(inputs[1])},
                     {{"transpose_a", node.attr<bool>("transpose_a")},
                      {"transpose_b", node.attr<bool>("transpose_b")}})};
}

void add_sparse_layout_ops(OpRegistry& ops) {
  const std::string outputs = kSparseOutputs;
  ops.add(OpDef("SparseReorder",
                "input_indices: int64, input_values: T, input_shape: int64 -> "
                "output_indices: int64, output_values: T")
              .shapes([](const Node& node) {
                return std::vector{node.inputs[0].shape(), node.inputs[1].shape()};
              }));
  ops.add(OpDef("SparseReshape",
                "input_indices: int64, input_shape: int64, new_shape: int64 -> "
                "output_indices: int64, output_shape: int64")
              .shapes(sparse_reshape_rule));
  ops.add(OpDef("SparseConcat", "indices: N*int64, values: N*T, shapes: N*int64 ->" + outputs)
              .shapes([](const Node& node) {
                return sparse_shapes(known_length(node.inputs.back()));
              }));
  ops.add(OpDef("SparseSlice",
                "indices: int64, values: T, shape: int64, start: int64, size: int64 ->" + outputs)
              .shapes(sparse_like(2)));
  ops.add(OpDef("SparseSplit",
                "split_dim: int64, indices: int64, values: T, shape: int64 -> "
                "output_indices: num_split*int64, output_values: num_split*T, "
                "output_shape: num_split*int64")
              .shapes(sparse_split_rule));
  const std::string filled =
      "output_values: T, empty_row_indicator: bool, reverse_index_map: int64";
  ops.add(OpDef("SparseFillEmptyRows",
                "indices: int64, values: T, dense_shape: int64, default_value: T -> "
                "output_indices: int64," +
                    filled)
              .shapes(fill_rows_rule));
  ops.add(OpDef("RaggedFillEmptyRows",
                "value_rowids: int64, values: T, nrows: int64, default_value: T -> "
                "output_value_rowids: int64," +
                    filled)
              .shapes(fill_rows_rule));
}

void add_sparse_arithmetic_ops(OpRegistry& ops) {
  const std::string pair =
      "a_indices: int64, a_values: T, a_shape: int64, b_indices: int64, b_values: T, b_shape: "
      "int64";
  ops.add(OpDef("SparseAdd",
                pair + ", thresh: Treal -> sum_indices: int64, sum_values: T, sum_shape: int64")
              .shapes(sparse_like(2)));
  for (const char* name : {"SparseSparseMaximum", "SparseSparseMinimum"}) {
    ops.add(OpDef(name, pair + "-> output_indices: int64, output_values: T")
                .shapes([](const Node& node) {
                  return std::vector<Shape>{{kUnknownDim, known_length(node.inputs[2])},
                                            {kUnknownDim}};
                }));
  }
  const std::string sparse = "sp_indices: int64, sp_values: T, sp_shape: int64";
  for (const char* name : {"SparseDenseCwiseAdd", "SparseDenseCwiseMul", "SparseDenseCwiseDiv"})
    ops.add(OpDef(name, sparse + ", dense: T -> output: T").shape(shape_of_values));
  ops.add(OpDef("SparseSoftmax", sparse + "-> output: T").shape(shape_of_values));
  ops.add(OpDef("SparseTensorDenseAdd",
                "a_indices: Tindices, a_values: T, a_shape: Tindices, b: T -> output: T")
              .shape([](const Node& node) { return node.inputs[3].shape(); }));
  ops.add(OpDef("SparseTensorDenseMatMul",
                "a_indices: Tindices, a_values: T, a_shape: int64, b: T -> product: T")
              .attr("adjoint_a", false)
              .attr("adjoint_b", false)
              .shape(sparse_product_rule));
  ops.add(OpDef("SparseMatMul", "a: Ta, b: Tb -> product: float32")
              .attr("transpose_a", false)
              .attr("transpose_b", false)
              .formula(hinted_product));
}

void add_sparse_reduction_ops(OpRegistry& ops) {
  const std::string reduced =
      "input_indices: int64, input_values: T, input_shape: int64, reduction_axes: int32 ->";
  for (const std::string name : {"SparseReduceSum", "SparseReduceMax"}) {
    ops.add(
        OpDef(name, reduced + "output: T").attr("keep_dims", false).shape(sparse_reduction_rule));
    ops.add(OpDef(name + "Sparse", reduced + kSparseOutputs)
                .attr("keep_dims", false)
                .shapes([](const Node& node) {
                  const Shape shape = sparse_reduction_rule(node);
                  return sparse_shapes(shape.has_rank() ? shape.rank() : kUnknownDim);
                }));
  }
  const std::string segments = "data: T, indices: Tidx, segment_ids: Tsegmentids";
  for (const std::string name : {"SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN"}) {
    ops.add(OpDef(name, segments + "-> output: T").shape(sparse_segment_rule));
    ops.add(OpDef(name + "WithNumSegments", segments + ", num_segments: Tnumsegments -> output: T")
                .shape(sparse_segment_rule));
  }
  ops.add(OpDef("SparseBincount",
                "indices: int64, values: Tidx, dense_shape: int64, size: Tidx, weights: T -> "
                "output: T")
              .attr("binary_output", false)
              .shape(sparse_bincount_rule));
  for (const auto& [name, inputs] :
       {std::pair("DenseCountSparseOutput", "values: T"),
        std::pair("SparseCountSparseOutput", "indices: int64, values: T, dense_shape: int64"),
        std::pair("RaggedCountSparseOutput", "splits: int64, values: T")}) {
    ops.add(OpDef(name, std::string(inputs) +
                            ", weights: output_type -> output_indices: int64, "
                            "output_values: output_type, output_dense_shape: int64")
                .attr("minlength", -1)
                .attr("maxlength", -1)
                .shapes([](const Node& /*node*/) { return sparse_shapes(kUnknownDim); }));
  }
}

void add_sparse_comparison_ops(OpRegistry& ops) {
  const auto input = [](const char* name) {
    return fmt::format("{0}_indices: int64, {0}_values: T, {0}_shape: int64", name);
  };
  const auto without_last_axis = [](const Node& node) {
    const std::int64_t rank = known_length(node.inputs[2]);
    return rank > 0 && rank <= kMaxRank ? Shape::of_rank(rank - 1) : Shape::unknown();
  };
  ops.add(OpDef("SetSize", input("set") + "-> size: int32")
              .attr("validate_indices", true)
              .shape(without_last_axis));
  const std::string rest =
      "," + input("set2") + "-> result_indices: int64, result_values: T, result_shape: int64";
  ops.add(OpDef("DenseToSparseSetOperation", "set1: T" + rest)
              .attr("validate_indices", true)
              .shapes(sparse_like(3)));
  ops.add(OpDef("SparseToSparseSetOperation", input("set1") + rest)
              .attr("validate_indices", true)
              .shapes(sparse_like(5)));
  ops.add(OpDef("EditDistance", input("hypothesis") + "," + input("truth") + "-> output: float32")
              .attr("normalize", true)
              .shape(without_last_axis));
}

}  // namespace

void add_sparse_ops(OpRegistry& ops) {
  ops.add(OpDef("SparseToDense",
                "sparse_indices: Tindices, output_shape: Tindices, sparse_values: T, "
                "default_value: T -> dense: T")
              .attr("validate_indices", true)
              .shape([](const Node& node) { return listed_shape(node, 1); }));
  add_sparse_layout_ops(ops);
  add_sparse_arithmetic_ops(ops);
  add_sparse_reduction_ops(ops);
  add_sparse_comparison_ops(ops);
  add_sparse_input_ops(ops);
  add_ragged_ops(ops);
}

}  // namespace headrace

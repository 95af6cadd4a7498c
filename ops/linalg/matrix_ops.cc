#include <headrace/batching.h>

#include "core/fail.h"
#include "ops/linalg/matrices.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

// Solvers and decompositions of dense matrices.
namespace headrace {

namespace {

using MatrixOutputs = std::vector<Shape>;

MatrixShape square_matrices(const Shape& input) {
  MatrixShape matrix(input);
  if (!Shape{matrix.rows}.is_compatible_with({matrix.columns}))
    reject("the matrices of {} are not square", to_string(input));
  matrix.rows = matrix.columns = std::max(matrix.rows, matrix.columns);
  return matrix;
}

/// Of the x in `matrix` x = `given`.
Shape solutions_shape(const MatrixShape& matrix, const Shape& given, bool broadcasts) {
  const MatrixShape sides(given, "the right-hand sides");
  if (!Shape{matrix.rows}.is_compatible_with({sides.rows}) ||
      (!broadcasts && !matrix.batch.is_compatible_with(sides.batch))) {
    reject("right-hand sides of {} do not fit matrices of {}", to_string(given),
           to_string(matrix.with({matrix.rows, matrix.columns})));
  }
  return chained_shape(broadcasts ? broadcast_shape(matrix.batch, sides.batch)
                                  : matrix.batch.merged_with(sides.batch),
                       {matrix.columns, sides.columns});
}

/// For a solver that is given only diagonals, as the rows of its first input.
Shape band_solutions_shape(const Shape& bands, const Shape& sides, bool is_tridiagonal) {
  MatrixShape matrix(bands, "the diagonals");
  if (is_tridiagonal && !Shape{matrix.rows}.is_compatible_with({3}))
    reject("there must be 3 diagonals, but {} holds {}", to_string(bands), matrix.rows);
  if (!is_tridiagonal &&
      (matrix.rows == 0 || (matrix.columns != kUnknownDim && matrix.rows > matrix.columns)))
    reject("{} must hold from one diagonal to as many as it has columns", to_string(bands));
  matrix.rows = matrix.columns;
  return solutions_shape(matrix, sides, !is_tridiagonal);
}

MatrixOutputs square_op_shapes(std::string_view op, const Shape& input, const Shape& sides) {
  const MatrixShape matrix = square_matrices(input);
  const Shape squares = matrix.with({matrix.rows, matrix.rows});
  if (op == "MatrixDeterminant") return {matrix.batch};
  if (op == "LogMatrixDeterminant") return {matrix.batch, matrix.batch};
  if (op == "Lu") return {squares, matrix.with({matrix.rows})};
  if (op == "MatrixSolve" || op == "MatrixTriangularSolve")
    return {solutions_shape(matrix, sides, op != "MatrixSolve")};
  return {squares};
}

MatrixOutputs eigen_shapes(const Shape& input, bool has_vectors) {
  const MatrixShape matrix = square_matrices(input);
  return {matrix.with({matrix.rows}),
          has_vectors ? matrix.with({matrix.rows, matrix.rows}) : Shape{0}};
}

MatrixOutputs qr_shapes(const MatrixShape& matrix, bool is_full) {
  const std::int64_t inner = is_full ? matrix.rows : lesser_dim(matrix.rows, matrix.columns);
  return {matrix.with({matrix.rows, inner}), matrix.with({inner, matrix.columns})};
}

MatrixOutputs svd_shapes(const MatrixShape& matrix, bool has_vectors, bool is_full) {
  const std::int64_t count = lesser_dim(matrix.rows, matrix.columns);
  const auto vectors = [&](std::int64_t length) {
    return has_vectors ? matrix.with({length, is_full ? length : count}) : Shape{0};
  };
  return {matrix.with({count}), vectors(matrix.rows), vectors(matrix.columns)};
}

const Shape& sides_of(const Node& node) {
  return node.inputs[node.inputs.size() > 1 ? 1 : 0].shape();
}

MatrixOutputs matrix_op_shapes(const Node& node) {
  if (node.op == "MatrixSolveLs") require_rank(node.inputs[2].shape(), 0, "l2_regularizer");
  return matrix_shape_rule(node)(node.inputs[0].shape(), sides_of(node));
}

double matrix_op_cost(const Node& node) {
  const MatrixShape matrix(node.inputs[0].shape());
  const MatrixShape sides(sides_of(node));
  return static_cast<double>(std::max(matrix.batch.num_elements(), sides.batch.num_elements())) *
         matrix_work_ns(node.op, matrix, node.inputs.size() > 1 ? sides.columns : 0);
}

BatchedValues batch_each_matrix(BatchedNode& batch) {
  const int count = std::min(batch.count(), 2);
  for (int i = 0; i < batch.count(); ++i)
    BatchedNode::require(i < count ? batch.rank(i) == batch.rank(0) : !batch.is_block(i));
  // An output that was not asked for has no row for each element.
  for (const Type& output : batch.node.outputs) BatchedNode::require(output.shape != Shape{0});
  batch.make_blocks(count);
  return batch.done();
}

OpDef matrix_op(const char* name, const char* signature) {
  return OpDef(name, signature)
      .shapes(matrix_op_shapes)
      .cost(matrix_op_cost)
      .batches(batch_each_matrix);
}

/// A pivot that crosses zero gives an infinity or a NaN, and a sign or an order may flip.
Sensitivity at_an_edge(const Node& /*node*/, int input) {
  return input == 0 ? Sensitivity::kEdge : Sensitivity::kSmooth;
}

Shape cross_shape(const Node& node) {
  Shape shape = node.inputs[0].shape().merged_with(node.inputs[1].shape());
  require_least_rank(shape, 1, "each input");
  if (!shape.has_rank()) return shape;
  if (!Shape{shape.back()}.is_compatible_with({3}))
    reject("the vectors of {} do not have 3 elements", to_string(shape));
  shape.back() = 3;
  return shape;
}

/// A block of three scalars would pass for a vector.
BatchedValues batch_cross(BatchedNode& batch) {
  BatchedNode::require(batch.node.outputs[0].shape.has_rank());
  return batch_all_inputs(batch);
}

}  // namespace

MatrixShape::MatrixShape(const Shape& shape, std::string_view what) : batch(shape) {
  require_least_rank(shape, 2, what);
  if (!shape.has_rank()) return;
  batch = sub_shape(shape, 0, shape.rank() - 2);
  rows = shape[shape.rank() - 2];
  columns = shape.back();
}

Shape MatrixShape::with(const Shape& last) const { return chained_shape(batch, last); }

MatrixShapeRule matrix_shape_rule(const Node& node) {
  return [op = node.op, has_vectors = has_flag(node, "compute_v") || has_flag(node, "compute_uv"),
          is_full = has_flag(node, "full_matrices")](const Shape& input, const Shape& sides) {
    if (op == "Qr") return qr_shapes(MatrixShape(input), is_full);
    if (op == "Svd") return svd_shapes(MatrixShape(input), has_vectors, is_full);
    if (op == "Eig" || op == "SelfAdjointEigV2") return eigen_shapes(input, has_vectors);
    if (op == "MatrixSolveLs")
      return MatrixOutputs{solutions_shape(MatrixShape(input), sides, false)};
    if (op == "TridiagonalSolve" || op == "BandedTriangularSolve")
      return MatrixOutputs{band_solutions_shape(input, sides, op == "TridiagonalSolve")};
    return square_op_shapes(op, input, sides);
  };
}

double matrix_work_ns(std::string_view op, const MatrixShape& matrix, std::int64_t sides) {
  const bool iterates = op == "Svd" || op == "Eig" || op == "SelfAdjointEigV2" ||
                        op == "MatrixSquareRoot" || op == "MatrixLogarithm";
  const double size = static_cast<double>(matrix.rows) * static_cast<double>(matrix.columns);
  const auto passes = static_cast<double>(std::min(matrix.rows, matrix.columns) + sides);
  return (iterates ? 10 : 1) * (300 + size * (4 + passes / 8));
}

void add_matrix_ops(OpRegistry& ops) {
  constexpr const char* kFunction = "input: T -> output: T";
  constexpr const char* kSolver = "matrix: T, rhs: T -> output: T";
  ops.add(matrix_op("MatrixDeterminant", kFunction));
  ops.add(matrix_op("LogMatrixDeterminant", "input: T -> sign: T, log_abs_determinant: T")
              .sensitivity(at_an_edge));
  ops.add(matrix_op("MatrixInverse", kFunction).attr("adjoint", false).sensitivity(at_an_edge));
  for (const char* name : {"Cholesky", "MatrixSquareRoot", "MatrixLogarithm"})
    ops.add(matrix_op(name, kFunction).sensitivity(at_an_edge));
  ops.add(matrix_op("MatrixSolve", kSolver).attr("adjoint", false).sensitivity(at_an_edge));
  for (const char* name : {"MatrixTriangularSolve", "BandedTriangularSolve"}) {
    ops.add(matrix_op(name, kSolver)
                .attr("lower", true)
                .attr("adjoint", false)
                .sensitivity(at_an_edge));
  }
  ops.add(matrix_op("TridiagonalSolve", "diagonals: T, rhs: T -> output: T")
              .attr("partial_pivoting", true)
              .attr("perturb_singular", false)
              .sensitivity(at_an_edge));
  ops.add(matrix_op("MatrixSolveLs", "matrix: T, rhs: T, l2_regularizer: float64 -> output: T")
              .attr("fast", true)
              .sensitivity(at_an_edge));
  ops.add(matrix_op("Lu", "input: T -> lu: T, p: output_idx_type")
              .attr("output_idx_type", DType::kInt32)
              .sensitivity(at_a_step));
  ops.add(matrix_op("Qr", "input: T -> q: T, r: T")
              .attr("full_matrices", false)
              .sensitivity(at_a_step));
  ops.add(matrix_op("Svd", "input: T -> s: T, u: T, v: T")
              .attr("compute_uv", true)
              .attr("full_matrices", false)
              .sensitivity(at_a_step));
  ops.add(matrix_op("SelfAdjointEigV2", "input: T -> e: T, v: T")
              .attr("compute_v", true)
              .sensitivity(at_a_step));
  ops.add(matrix_op("Eig", "input: T -> e: Tout, v: Tout")
              .attr("compute_v", true)
              .sensitivity(at_a_step));
  ops.add(OpDef("Cross", "a: T, b: T -> product: T").shape(cross_shape).batches(batch_cross));
}

}  // namespace headrace

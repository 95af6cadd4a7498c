#include "core/elements.h"
#include "core/fail.h"
#include "ops/math/matrices.h"
#include "ops/shapes/indices.h"

namespace headrace {

Shape batch_of_square_matrices(const Shape& input) {
  require_least_rank(input, 2, "the input");
  if (!input.has_rank()) return input;
  if (!Shape{input.back()}.is_compatible_with({input[input.rank() - 2]}))
    reject("the matrices of {} are not square", to_string(input));
  return sub_shape(input, 0, input.rank() - 2);
}

Shape solutions_shape(const Shape& matrices, const Shape& sides) {
  batch_of_square_matrices(matrices);
  require_least_rank(sides, 2, "the right-hand sides");
  if (!matrices.has_rank()) return sides;
  Shape wanted = matrices;
  wanted.back() = kUnknownDim;
  if (!sides.is_compatible_with(wanted))
    reject("right-hand sides of {} do not fit matrices of {}", to_string(sides),
           to_string(matrices));
  return sides.merged_with(wanted);
}

DiagonalBand::DiagonalBand(const Shape& diagonals, const Tensor& offsets, const Tensor& rows,
                           const Tensor& columns) {
  if (offsets.rank() > 1 || offsets.size() < 1 || offsets.size() > 2)
    reject("k must be one or two numbers, but has shape {}", to_string(offsets.shape()));
  lowest = to_dims(offsets)[0];
  highest = to_dims(offsets).back();
  const int own_axes = lowest == highest ? 1 : 2;
  require_least_rank(diagonals, own_axes, "the diagonals");
  const int outer = diagonals.rank() - own_axes;
  if (lowest > highest || (own_axes == 2 && diagonals[outer] != highest - lowest + 1))
    reject("{} does not hold the diagonals from {} to {}", to_string(diagonals), lowest, highest);
  const std::int64_t least_height = dim_sum(diagonals.back(), std::max<std::int64_t>(-highest, 0));
  const std::int64_t least_width = dim_sum(diagonals.back(), std::max<std::int64_t>(lowest, 0));
  std::int64_t height = scalar_index(rows, "num_rows");
  std::int64_t width = scalar_index(columns, "num_cols");
  const bool is_square = height == -1 && width == -1;
  if (height == -1) height = is_square ? std::max(least_height, least_width) : least_height;
  if (width == -1) width = is_square ? height : least_width;
  if (height < least_height || width < least_width ||
      (height > least_height && width > least_width))
    reject("diagonals of {} do not fit matrices of {}x{}", to_string(diagonals), height, width);
  shape = chained_shape(sub_shape(diagonals, 0, outer), {height, width});
}

void add_matrix_ops(OpRegistry& ops) {
  ops.add(
      OpDef(
          "MatrixDiagV3",
          "diagonal: T, k: int32, num_rows: int32, num_cols: int32, padding_value: T -> output: T")
          .attr("align", "RIGHT_LEFT")
          .shape([](const Node& node) {
            const std::vector<Value>& in = node.inputs;
            const bool is_known = in[0].shape().is_fully_known() && in[1].constant() &&
                                  in[2].constant() && in[3].constant();
            if (!is_known) return Shape::unknown();
            return DiagonalBand(in[0].shape(), *in[1].constant(), *in[2].constant(),
                                *in[3].constant())
                .shape;
          }));
  ops.add(OpDef("MatrixInverse", "input: T -> output: T")
              .attr("adjoint", false)
              .shape([](const Node& node) {
                return solutions_shape(node.inputs[0].shape(), node.inputs[0].shape());
              }));
  ops.add(OpDef("MatrixSolve", "matrix: T, rhs: T -> output: T")
              .attr("adjoint", false)
              .shape([](const Node& node) {
                return solutions_shape(node.inputs[0].shape(), node.inputs[1].shape());
              }));
  ops.add(OpDef("MatrixDeterminant", "input: T -> output: T").shape([](const Node& node) {
    return batch_of_square_matrices(node.inputs[0].shape());
  }));
}

}  // namespace headrace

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

void add_matrix_ops(OpRegistry& ops) {
  ops.add(OpDef("MatrixDeterminant", "input: T -> output: T").shape([](const Node& node) {
    return batch_of_square_matrices(node.inputs[0].shape());
  }));
}

}  // namespace headrace

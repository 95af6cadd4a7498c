#include "ops/shapes/array_shapes.h"
#include "ops/shapes/schemas.h"

namespace headrace {

namespace {

Shape conjugate_transpose_shape(const Node& node) {
  require_rank(node.inputs[1].shape(), 1, "the permutation");
  if (const auto permutation = constant_dims(node, 1))
    return transposed_shape(node.inputs[0].shape(), *permutation);
  const Shape& input = node.inputs[0].shape();
  return input.has_rank() ? Shape::of_rank(input.rank()) : input;
}

}  // namespace

void add_complex_ops(OpRegistry& ops) {
  ops.add(OpDef("Complex", "real: T, imag: T -> out: Tout", kElementwise)
              .attr("Tout", DType::kComplex64)
              .shape([](const Node& node) {
                return broadcast_shape(node.inputs[0].shape(), node.inputs[1].shape());
              }));
  for (const std::string name : {"Real", "Imag", "Angle", "ComplexAbs"}) {
    ops.add(OpDef(name, name == "ComplexAbs" ? "x: T -> y: Tout" : "input: T -> output: Tout",
                  kElementwise)
                .attr("Tout", DType::kFloat32)
                .shape(first_input_shape)
                .cannot_fail_if(always));
  }
  ops.add(
      OpDef("ConjugateTranspose", "x: T, perm: Tperm -> y: T").shape(conjugate_transpose_shape));
}

}  // namespace headrace

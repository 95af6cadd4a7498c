#include "core/fail.h"
#include "ops/array/element_indices.h"
#include "ops/shapes/schemas.h"

namespace headrace {

int indexed_axis(const Shape& tensor, const Shape& indices, std::int64_t axis) {
  require_rank(indices, tensor.rank(), "the indices");
  const int indexed = normalize_axis(axis, tensor.rank());
  for (int other = 0; other < tensor.rank(); ++other) {
    if (other != indexed && indices[other] > tensor[other])
      reject("indices of shape {} reach beyond {}", to_string(indices), to_string(tensor));
  }
  return indexed;
}

ScatterReduction scatter_reduction(const Node& node) {
  return choice_attr<ScatterReduction>(node, "reduction", {"none", "add", "mul", "max", "min"});
}

void add_element_index_ops(OpRegistry& ops) {
  ops.add(OpDef("_GatherElements", "params: T, indices: Tindices -> output: T")
              .attr("axis", 0)
              .shape([](const Node& node) { return node.inputs[1].shape(); }));
  ops.add(OpDef("_ScatterElements", "tensor: T, indices: Tindices, updates: T -> output: T")
              .attr("axis", 0)
              .attr("reduction", "none")
              .shape(first_input_shape));
}

}  // namespace headrace

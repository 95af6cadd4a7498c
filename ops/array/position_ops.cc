#include "core/fail.h"
#include "ops/array/positions.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

// Ops that find a position for each of their values.
namespace headrace {

Shape bounds_shape(const Shape& sorted, const Shape& values) {
  require_rank(sorted, 2, "sorted_inputs");
  require_rank(values, 2, "values");
  const Shape wanted = {sorted.has_rank() ? sorted[0] : kUnknownDim, kUnknownDim};
  if (!values.is_compatible_with(wanted))
    reject("{} and {} differ in their numbers of rows", to_string(sorted), to_string(values));
  return values.merged_with(wanted);
}

Shape coordinates_shape(const Shape& indices, const Shape& dims) {
  require_rank(dims, 1, "dims");
  if (indices.rank() > 1)
    reject("the indices must be a scalar or a vector, but have shape {}", to_string(indices));
  return chained_shape(dims.merged_with(Shape::of_rank(1)), indices);
}

void add_position_ops(OpRegistry& ops) {
  for (const char* name : {"LowerBound", "UpperBound"}) {
    ops.add(OpDef(name, "sorted_inputs: T, values: T -> output: out_type")
                .attr("out_type", DType::kInt32)
                .shape([](const Node& node) {
                  return bounds_shape(node.inputs[0].shape(), node.inputs[1].shape());
                })
                .cost([](const Node& node) {
                  return 20 * static_cast<double>(node.outputs[0].shape.num_elements());
                }));
  }
  ops.add(OpDef("UnravelIndex", "indices: Tidx, dims: Tidx -> output: Tidx")
              .shape([](const Node& node) {
                return coordinates_shape(node.inputs[0].shape(), node.inputs[1].shape());
              }));
}

}  // namespace headrace

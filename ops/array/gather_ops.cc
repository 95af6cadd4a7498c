#include "core/fail.h"
#include "ops/array/array_batch_rules.h"
#include "ops/array/gather.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

Shape gathered_shape(const Node& node) {
  const Shape& params = node.inputs[0].shape();
  const Shape& indices = node.inputs[1].shape();
  const bool has_axis = node.inputs.size() > 2;
  if (has_axis) require_rank(node.inputs[2].shape(), 0, "the axis");
  const auto axis = has_axis ? constant_dims(node, 2) : Dims{0};
  if (!params.has_rank() || !indices.has_rank() || !axis) return Shape::unknown();
  return GatherAxes(params, indices, (*axis)[0],
                    has_axis ? node.attr<std::int64_t>("batch_dims") : 0)
      .output;
}

}  // namespace

double gather_cost(const Node& node) {
  return 2 * static_cast<double>(node.inputs[1].shape().num_elements()) +
         0.1 * static_cast<double>(node.outputs[0].shape.num_elements());
}

GatherAxes::GatherAxes(const Shape& params, const Shape& indices, std::int64_t given_axis,
                       std::int64_t given_batch_dims) {
  if (params.rank() == 0) reject("a scalar cannot be gathered from");
  if (given_batch_dims < -indices.rank() || given_batch_dims > indices.rank())
    reject("batch_dims is {}, but the indices have rank {}", given_batch_dims, indices.rank());
  batch_dims = static_cast<int>(given_batch_dims + (given_batch_dims < 0 ? indices.rank() : 0));
  axis = normalize_axis(given_axis, params.rank());
  if (axis < batch_dims) reject("axis {} is among the {} batch dimensions", axis, batch_dims);
  output = sub_shape(params, 0, batch_dims).merged_with(sub_shape(indices, 0, batch_dims));
  for (const Shape& dims :
       {sub_shape(params, batch_dims, axis), sub_shape(indices, batch_dims, indices.rank()),
        sub_shape(params, axis + 1, params.rank())}) {
    for (const std::int64_t dim : dims) output.push_back(dim);
  }
}

void add_gather_ops(OpRegistry& ops) {
  ops.add(OpDef("Gather", "params: Tparams, indices: Tindices -> output: Tparams")
              .attr("validate_indices", true)
              .shape(gathered_shape)
              .cost(gather_cost)
              .batches(batch_gather));
  ops.add(OpDef("GatherV2", "params: Tparams, indices: Tindices, axis: Taxis -> output: Tparams")
              .attr("batch_dims", 0)
              .shape(gathered_shape)
              .cost(gather_cost)
              .batches(batch_gather));
}

}  // namespace headrace

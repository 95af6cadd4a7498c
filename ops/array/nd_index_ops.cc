#include "core/fail.h"
#include "ops/array/gather.h"
#include "ops/array/nd_index.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

// Ops that read or write the slices that rows of coordinates name.
namespace headrace {
namespace {

Shape gather_nd_rule(const Node& node) {
  return nd_slices_shape(node.inputs[0].shape(), node.inputs[1].shape());
}

OpDef with_index_policy(const char* name, const char* signature) {
  return OpDef(name, signature).attr("bad_indices_policy", "");
}

}  // namespace

Shape nd_slices_shape(const Shape& tensor, const Shape& indices) {
  require_least_rank(tensor, 1, "the indexed tensor");
  require_least_rank(indices, 1, "the indices");
  if (!tensor.has_rank() || !indices.has_rank() || indices.back() == kUnknownDim)
    return Shape::unknown();
  if (indices.back() > tensor.rank())
    reject("{} coordinates are too many for shape {}", indices.back(), to_string(tensor));
  return chained_shape(sub_shape(indices, 0, indices.rank() - 1),
                       sub_shape(tensor, static_cast<int>(indices.back()), tensor.rank()));
}

bool ignores_bad_indices(const Node& node) {
  const auto& policy = node.attr<std::string>("bad_indices_policy");
  if (!policy.empty() && policy != "DEFAULT" && policy != "ERROR" && policy != "IGNORE")
    reject("bad_indices_policy must be DEFAULT, ERROR or IGNORE, not '{}'", policy);
  return policy == "IGNORE";
}

void add_nd_index_ops(OpRegistry& ops) {
  ops.add(with_index_policy("GatherNd", "params: Tparams, indices: Tindices -> output: Tparams")
              .shape(gather_nd_rule)
              .cost(gather_cost));
  ops.add(
      with_index_policy("ScatterNd", "indices: Tindices, updates: T, shape: Tindices -> output: T")
          .shape([](const Node& node) { return listed_shape(node, 2); }));
  for (const char* name : {"TensorScatterUpdate", "TensorScatterAdd", "TensorScatterSub",
                           "TensorScatterMax", "TensorScatterMin"}) {
    ops.add(with_index_policy(name, "tensor: T, indices: Tindices, updates: T -> output: T")
                .shape(first_input_shape));
  }
  ops.add(OpDef("ResourceGatherNd", "resource: resource, indices: Tindices -> output: dtype",
                kStateful));
  for (const std::string kind : {"Update", "Add", "Sub", "Max", "Min"}) {
    ops.add(OpDef("ResourceScatterNd" + kind, "ref: resource, indices: Tindices, updates: T ->",
                  kStateful)
                .attr("use_locking", true)
                .attr("bad_indices_policy", ""));
    ops.add(OpDef("ScatterNd" + kind, "ref: &T, indices: Tindices, updates: T -> output_ref: &T",
                  kStateful)
                .attr("use_locking", kind == "Update")
                .attr("bad_indices_policy", ""));
  }
}

}  // namespace headrace

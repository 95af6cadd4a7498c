#include <string>

#include "ops/shapes/schemas.h"

namespace headrace {

void add_variable_slice_ops(OpRegistry& ops) {
  ops.add(
      OpDef("ResourceGather", "resource: resource, indices: Tindices -> output: dtype", kStateful)
          .attr("batch_dims", 0)
          .attr("validate_indices", true));
  for (const std::string kind : {"Update", "Add", "Sub", "Mul", "Div", "Max", "Min"}) {
    ops.add(OpDef("ResourceScatter" + kind,
                  "resource: resource, indices: Tindices, updates: dtype ->", kStateful));
    ops.add(OpDef("Scatter" + kind, "ref: &T, indices: Tindices, updates: T -> output_ref: &T",
                  kStateful)
                .attr("use_locking", kind == "Update"));
  }
}

}  // namespace headrace

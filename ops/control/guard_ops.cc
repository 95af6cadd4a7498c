#include "ops/shapes/schemas.h"

// Ops that hand on their input, and are there to check it or to mark it.
namespace headrace {

void add_guard_ops(OpRegistry& ops) {
  const auto forwarding = [](const char* name) {
    return OpDef(name, "input: T -> output: T", kForwardsInput)
        .shape(first_input_shape)
        .cost(no_cost)
        .cannot_fail_if(always);
  };
  ops.add(forwarding("PreventGradient").attr("message", ""));
  ops.add(forwarding("RefIdentity"));
  ops.add(OpDef("CheckNumerics", "tensor: T -> output: T").shape(first_input_shape));
  // Moves each float by a random share of itself, up to `size`, so that `check` can see its noise.
  // With a size of 0, it flushes those that are about to underflow.
  ops.add(OpDef("_Jitter", "x: T -> y: T", kStateful)
              .attr("size", 0.0)
              .attr("seed", 0)
              .shape(first_input_shape));
}

}  // namespace headrace

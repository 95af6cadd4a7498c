#include <headrace/analysis.h>
#include <headrace/dtype_sets.h>
#include <headrace/matching.h>

#include "passes/builtin_passes.h"
#include "passes/support/einsum_steps.h"

namespace headrace {
namespace {

void lower_einsums(Rewriter& rewriter, const PassContext& /*context*/) {
  if (!may_have_op(rewriter.graph(), {"Einsum"})) return;
  rewriter.for_each_node([&](const Node& node) {
    if (node.op == "Einsum" && contains(kNumbers | kHalves, node.outputs[0].dtype))
      apply_rule(rewriter, node, [&] { return add_einsum_steps(rewriter, node); });
  });
}

}  // namespace

Pass einsum_lowering_pass() {
  return {.name = "einsum_lowering",
          .summary = "Writes an Einsum as the transposes, sums and matrix product that it takes.",
          .run = lower_einsums};
}

}  // namespace headrace

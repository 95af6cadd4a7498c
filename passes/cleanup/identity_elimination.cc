#include <algorithm>

#include <headrace/analysis.h>

#include "passes/builtin_passes.h"

namespace headrace {
namespace {

void bypass(Rewriter& rewriter, const Node& node) {
  const Graph& graph = rewriter.graph();
  const std::vector<Use> uses = graph.uses(node);
  const auto is_unknown = [](const Node* other) { return other->has(kUnknownOp); };
  // A Switch or a Merge, for one, gives its edges a meaning that we do not know.
  if (std::ranges::any_of(node.inputs, is_unknown, &Value::node) ||
      std::ranges::any_of(uses, is_unknown, &Use::consumer)) {
    return rewriter.decline(node, "it is next to an unknown op");
  }
  const std::size_t waits = control_inputs_by_id(graph, node).size();
  if (waits * uses.size() > waits + uses.size()) {
    return rewriter.decline(node, "handing its control inputs to each consumer would add edges");
  }
  // Its consumers wait for all of its inputs, not only for the one that they read.
  if (node.inputs.size() != 1) return rewriter.decline(node, "it joins several inputs");
  rewriter.replace(node, node.inputs[0]);
}

void eliminate_identities(Rewriter& rewriter, const PassContext& /*context*/) {
  if (!has_trait(rewriter.graph(), kForwardsInput)) return;
  rewriter.for_each_node([&](const Node& node) {
    if (node.has(kForwardsInput)) bypass(rewriter, node);
  });
}

}  // namespace

Pass identity_elimination_pass() {
  return {"identity_elimination",
          "Bypasses nodes that only forward their input, keeping the order that they impose.",
          eliminate_identities};
}

}  // namespace headrace

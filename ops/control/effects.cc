#include <set>

#include <headrace/analysis.h>
#include <headrace/effects.h>

#include "graph/storage/census.h"
#include "ops/text/tables.h"

namespace headrace {

bool only_calls(const Node& node) {
  const CallKind kind = call_kind(node);
  return kind == CallKind::kCall || kind == CallKind::kConditional;
}

const Node* own_effect(const Graph& graph) {
  for (const Node* node : Census::of(graph).anchors()) {
    // These are stateful only so that they are never dropped or moved.
    const bool is_harmless = node->op == "Assert" || reads_fixed_table(*node);
    const bool has_effect = node->has(kStateful) && !only_calls(*node) && !is_harmless;
    if (has_effect || node->has(kUnbounded)) return node;
  }
  return nullptr;
}

const Node* first_effect(const FunctionRef& function, const Module& module) {
  std::set<std::string> seen = {function.name};
  for (std::vector pending = {function.name}; !pending.empty();) {
    const Graph& body = module.function(pending.back()).body;
    pending.pop_back();
    if (const Node* effect = own_effect(body)) return effect;
    for (const Node* node : Census::of(body).callers()) {
      for (const std::string& name : called_functions(*node)) {
        if (seen.insert(name).second) pending.push_back(name);
      }
    }
  }
  return nullptr;
}

}  // namespace headrace

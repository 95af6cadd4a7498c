#include <set>

#include <headrace/analysis.h>
#include <headrace/effects.h>

#include "graph/storage/census.h"
#include "ops/text/tables.h"

namespace headrace {
namespace {

/// These are stateful only so that they are never dropped or moved.
bool is_harmless_effect(const Node& node) { return node.op == "Assert" || reads_fixed_table(node); }

const Node* own_lasting_effect(const Graph& graph) {
  for (const Node* node : Census::of(graph).anchors()) {
    const bool only_reads = is_harmless_effect(*node) || draws_freely(*node) ||
                            node->op == "ReadFile" || node->op == "ReadVariableOp";
    if (node->has(kStateful) && call_kind(*node) == CallKind::kNone && !only_reads) return node;
  }
  return nullptr;
}

const Node* first_in_callees(const FunctionRef& function, const Module& module,
                             const Node* (*find)(const Graph&)) {
  std::set<std::string> seen = {function.name};
  for (std::vector pending = {function.name}; !pending.empty();) {
    const Graph& body = module.function(pending.back()).body;
    pending.pop_back();
    if (const Node* found = find(body)) return found;
    for (const Node* node : Census::of(body).callers()) {
      for (const std::string& name : called_functions(*node)) {
        if (seen.insert(name).second) pending.push_back(name);
      }
    }
  }
  return nullptr;
}

}  // namespace

bool only_calls(const Node& node) {
  const CallKind kind = call_kind(node);
  return kind == CallKind::kCall || kind == CallKind::kConditional;
}

const Node* own_effect(const Graph& graph) {
  for (const Node* node : Census::of(graph).anchors()) {
    const bool has_effect =
        node->has(kStateful) && !only_calls(*node) && !is_harmless_effect(*node);
    if (has_effect || node->has(kUnbounded)) return node;
  }
  return nullptr;
}

const Node* first_effect(const FunctionRef& function, const Module& module) {
  return first_in_callees(function, module, own_effect);
}

const Node* first_lasting_effect(const FunctionRef& function, const Module& module) {
  return first_in_callees(function, module, own_lasting_effect);
}

}  // namespace headrace

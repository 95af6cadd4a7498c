#include <algorithm>

#include <headrace/analysis.h>
#include <headrace/variable_uses.h>

#include "core/fail.h"

namespace headrace {
namespace {

/// As after binding, when each read of a ref is a Snapshot and an Identity never has a ref.
bool forwards_handle(const Node& node) {
  return (node.op == "Identity" || node.op == "Snapshot") && !node.inputs[0].type().is_ref;
}

}  // namespace

bool reads_variable(const Node& node) {
  if (node.has(kUnknownOp)) return false;
  if (node.op == "Snapshot") return node.inputs[0].type().is_ref;
  constexpr auto kReaders = std::to_array<std::string_view>(
      {"ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape",
       "VarIsInitializedOp", "IsVariableInitialized"});
  return std::ranges::count(kReaders, node.op) > 0;
}

Invocation::Invocation(const Node& node) {
  const CallKind kind = call_kind(node);
  if (kind == CallKind::kNone) return;
  first_input = kind == CallKind::kConditional ? 1 : 0;
  functions = called_functions(node);
  if (kind == CallKind::kLoop) loop_body = node.attr<FunctionRef>("body").name;
}

VariableUses::Verdict VariableUses::follow(const Graph& graph, Value handle) {
  Verdict verdict;
  std::vector<Value> pending = {handle};
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    for (const auto& [consumer, input, port] : graph.uses(*value.node)) {
      if (port != value.port || (input == 0 && reads_variable(*consumer))) continue;
      if (forwards_handle(*consumer)) {
        pending.push_back(consumer->output());
      } else if (consumer->op == "_Retval") {
        verdict.returned.insert(static_cast<int>(consumer->attr<std::int64_t>("index")));
      } else {
        Verdict inner = follow_into(*consumer, input);
        if (!inner.obstacle.empty()) return inner;
        for (const int output : inner.returned) pending.push_back(consumer->output(output));
      }
    }
  }
  return verdict;
}

VariableUses::Verdict VariableUses::follow_into(const Node& node, int input) {
  const Invocation invocation(node);
  const int index = input - invocation.first_input;
  if (invocation.functions.empty() || index < 0)
    return {fmt::format("{} may change it", node.describe()), {}};
  std::set<std::set<int>> outputs;  // as each function has them
  for (const std::string& function : invocation.functions) {
    Verdict inner = follow_argument(function, index);
    if (!inner.obstacle.empty()) return inner;
    if (invocation.loop_body.empty() || function == invocation.loop_body)
      outputs.insert(inner.returned);
  }
  if (!invocation.loop_body.empty()) outputs.insert({index});
  if (outputs.size() > 1)
    return {fmt::format("{} chooses between it and another resource", node.describe()), {}};
  return {"", *outputs.begin()};
}

VariableUses::Verdict VariableUses::follow_argument(const std::string& function, int index) {
  if (depth_ == kMaxCallDepth) return {"calls are nested too deeply to follow it", {}};
  // A call that comes back here before the verdict is in finds this one.
  const auto [entry, is_new] = arguments_.try_emplace(
      {function, index}, Verdict{fmt::format("function '{}' is recursive", function), {}});
  if (!is_new) return entry->second;
  const Graph& body = module_.function(function).body;
  const std::vector<const Node*> parameters = body.arguments();
  ++depth_;
  entry->second = index < std::ssize(parameters)
                      ? follow(body, parameters[index]->output())
                      : Verdict{fmt::format("function '{}' has too few parameters", function), {}};
  --depth_;
  return entry->second;
}

}  // namespace headrace

#include "formats/saved_model/export/default_signature.h"

#include <headrace/analysis.h>
#include <headrace/variable_uses.h>
#include <headrace/variables.h>

#include "core/dispatch.h"
#include "graph/infer.h"

namespace headrace {
namespace {

bool may_change_variable(const Node& node, VariableUses& uses) {
  if (node.has(kUnknownOp)) return true;
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    const Value& input = node.inputs[i];
    if (!is_variable(*input.node) || reads_variable(node) || node.has(kForwardsInput)) continue;
    if (input.type().is_ref
            ? declared_inputs(node)[i].is_ref
            : Invocation(node).functions.empty() || !uses.follow_into(node, i).obstacle.empty())
      return true;
  }
  return false;
}

/// Serving must not train, nor run an initializer or a saver.
std::vector<std::string> harmless_sinks(const Module& module) {
  const Graph& graph = module.graph;
  VariableUses uses(module);
  std::vector<bool> has_effect(graph.id_limit());
  for (const Node* node : graph.nodes()) {
    has_effect[node->id] =
        may_change_variable(*node, uses) ||
        std::ranges::any_of(predecessors_of(graph, *node),
                            [&](const Node* before) { return bool{has_effect[before->id]}; });
  }
  std::vector<std::string> names;
  for (const Node* sink : sinks(graph)) {
    for (int port = 0; port < std::ssize(sink->outputs) && !has_effect[sink->id]; ++port) {
      if (contains(kElementTypes, sink->outputs[port].dtype) && !sink->outputs[port].is_ref)
        names.push_back(sink->output(port).name());
    }
  }
  return names;
}

}  // namespace

SignatureDef default_signature(const Module& module) {
  const Graph& graph = module.graph;
  const Interface& interface = module.interface;
  SignatureDef signature;
  const auto add = [&](std::vector<SignatureDef::Entry>& entries, const std::string& tensor) {
    const Value value = graph.value(tensor);
    const auto alias = interface.aliases.find(value.name());
    const std::string name = alias != interface.aliases.end() ? alias->second
                             : graph.find(tensor)             ? tensor
                                                              : value.name();
    if (std::ranges::count(entries, name, &SignatureDef::Entry::name) == 0)
      entries.push_back({name, tensor, value.type()});
  };
  for (const Interface::Entry& output : interface.outputs) add(signature.outputs, output.name);
  for (const Interface::Entry& input : interface.inputs) {
    if (graph.value(input.name).node->op == "Placeholder") add(signature.inputs, input.name);
  }
  if (interface.outputs.empty()) {
    for (const std::string& name :
         interface.fetches.empty() ? harmless_sinks(module) : interface.fetches) {
      if (!graph.node(graph.locate(name).node).outputs.empty()) add(signature.outputs, name);
    }
  }
  add_missing_inputs(graph, signature);
  for (SignatureDef::Entry& input : signature.inputs) {
    if (interface.aliases.contains(input.tensor)) input.name = interface.aliases.at(input.tensor);
  }
  return signature;
}

void add_missing_inputs(const Graph& graph, SignatureDef& signature) {
  std::vector<const Node*> roots;
  for (const auto& output : signature.outputs)
    roots.push_back(&graph.node(graph.locate(output.tensor).node));
  std::vector<Value> fed;
  for (const auto& input : signature.inputs) fed.push_back(graph.value(input.tensor));
  const std::vector<bool> is_needed = graph.reachable_from(roots, fed);
  for (const Node* node : graph.nodes()) {
    if (!is_needed[node->id] || node->op != "Placeholder" ||
        std::ranges::count(fed, node->output()) > 0)
      continue;
    std::string name = node->name;
    while (std::ranges::count(signature.inputs, name, &SignatureDef::Entry::name) > 0) name += '_';
    signature.inputs.push_back({name, node->name, node->outputs[0]});
  }
}

}  // namespace headrace

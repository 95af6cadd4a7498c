#include "core/fail.h"
#include "graph/gradients.h"
#include "graph/storage/graph_editor.h"
#include "session/binding.h"

namespace headrace {
namespace {

/// Adds the node under its name, which a pass may have left on another node.
void add_named(Graph& graph, NodeSpec spec) {
  if (const Node* holder = graph.find(spec.name)) {
    GraphEditor(graph).rename(*holder, graph.unique_name(spec.name + "/source"));
  }
  graph.add(std::move(spec));
}

/// Erases the `_Retval`s of one source node, and makes sure that its name gives their values.
void restore_fetch(Graph& graph, const Node& original, std::span<const Node* const> retvals) {
  GraphEditor editor(graph);
  NodeSpec spec{retvals.size() == 1 ? "Identity" : "IdentityN", {}, {}, original.name};
  bool is_intact = true;
  for (const Node* retval : retvals) {
    Value value = retval->inputs[0];
    for (const Node* control : graph.control_inputs(*retval))
      spec.control_inputs.push_back(control);
    editor.erase(*retval);
    // Fetching a variable reads it, so the read that was added for the fetch goes too.
    if (original.op != "_Retval" && original.outputs[0].is_ref && value.node->op == "Snapshot") {
      editor.erase(*value.node);
      value = value.node->inputs[0];
    }
    is_intact &= value.node->name == original.name && value.port == std::ssize(spec.inputs);
    spec.inputs.push_back(value);
  }
  if (is_intact && spec.control_inputs.empty()) return;
  if (original.op == "_Retval") {
    spec.op = original.op;
    spec.attrs = original.attrs;
  }
  add_named(graph, std::move(spec));
}

void restore_target(Graph& graph, const std::string& name, const Node& target) {
  const std::vector<const Node*> controls = graph.control_inputs(target);
  GraphEditor(graph).erase(target);
  if (controls.size() != 1 || controls[0]->name != name)
    add_named(graph, {"NoOp", {}, {}, name, controls});
}

}  // namespace

Module unbind(Binding binding, const Module& source, const Signature& signature) {
  Graph& graph = binding.module.graph;
  for (std::size_t i = 0; i < signature.feeds.size(); ++i) {
    const Value fed = source.graph.value(signature.feeds[i]);
    if (binding.feeds[i]->name == fed.node->name) continue;
    if (fed.port != 0 || graph.find(fed.node->name)) {
      fail(ErrorCode::kUnimplemented,
           "feed '{}' cannot become a placeholder of the same name: {} has other outputs or uses",
           signature.feeds[i], fed.node->describe());
    }
    GraphEditor(graph).rename(*binding.feeds[i], fed.node->name);
  }
  for (std::size_t i = 0; i < signature.fetches.size();) {
    const Node& original = source.graph.node(source.graph.locate(signature.fetches[i]).node);
    const std::size_t count = std::max<std::size_t>(1, original.outputs.size());
    restore_fetch(graph, original, std::span(binding.fetches).subspan(i, count));
    i += count;
  }
  for (std::size_t i = 0; i < signature.targets.size(); ++i) {
    restore_target(graph, signature.targets[i], *binding.targets[i]);
  }
  graph = Graph(graph);
  for (const std::string& name : gradient_functions(source, binding.module))
    binding.module.functions.emplace(name, source.function(name));
  return std::move(binding.module);
}

}  // namespace headrace

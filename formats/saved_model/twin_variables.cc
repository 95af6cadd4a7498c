#include "formats/saved_model/twin_variables.h"

#include <headrace/analysis.h>

#include "formats/graph_edits.h"
#include "graph/resource_names.h"
#include "graph/storage/graph_editor.h"

namespace headrace {
namespace {

/// By the number of its object, each variable that a signature captures and the saver leaves out.
std::map<int, const Node*> unrestored_captures(const proto::ObjectGraph& objects,
                                               const Graph& graph, const RestoredState& state) {
  std::map<std::string, const Node*> calls;
  for (const Node* node : callers_in(graph)) {
    if (is_call(*node)) calls[node->attr<FunctionRef>("f").name] = node;
  }
  std::map<int, const Node*> variables;
  for (const auto& entry : objects.concrete_functions()) {
    const auto call = calls.find(entry.key());
    const auto& captures = entry.value().bound_inputs();
    if (call == calls.end() || std::ssize(call->second->inputs) < captures.size()) continue;
    const std::span inputs = std::span(call->second->inputs).last(captures.size());
    for (int i = 0; i < captures.size(); ++i) {
      const Node& node = *inputs[i].node;
      if (is_lasting_variable(node) && !state.variables.contains(variable_key(node)))
        variables[captures[i]] = &node;
    }
  }
  return variables;
}

/// The checkpoint's record of the same objects, which has their keys. Empty if it cannot be read.
proto::ObjectGraph checkpointed_objects(const std::filesystem::path& folder) {
  proto::ObjectGraph objects;
  succeeds([&] {
    Allowance allowance;
    const Tensor bytes =
        Checkpoint(folder / "variables", allowance).read("_CHECKPOINTABLE_OBJECT_GRAPH");
    if (bytes.size() != 1 || !objects.ParseFromString(bytes.values<std::string>()[0]))
      objects.Clear();
  });
  return objects;
}

}  // namespace

void join_twin_variables(const proto::ObjectGraph& objects, const std::filesystem::path& folder,
                         Graph& graph, RestoredState& state) {
  const std::map<int, const Node*> captures = unrestored_captures(objects, graph, state);
  if (captures.empty() || state.layout.variables.empty()) return;
  const proto::ObjectGraph saved = checkpointed_objects(folder);
  std::map<std::string, const Node*> twins;  // by the key of the one that is restored
  for (const auto& [number, variable] : captures) {
    if (number < 0 || number >= saved.nodes_size()) continue;
    for (const auto& attribute : saved.nodes(number).attributes()) {
      const auto place = state.layout.variables.find({attribute.checkpoint_key()});
      if (place == state.layout.variables.end()) continue;
      const auto restored = state.variables.find(place->second);
      const Tensor* value =
          restored == state.variables.end() ? nullptr : restored->second.get_if<Tensor>();
      if (!value || !declared_type_of(*variable).admits(*value)) continue;
      twins[place->second] = variable;
      state.variables.emplace(variable_key(*variable), *value);
      place->second = variable_key(*variable);
    }
  }
  for (const Node* node : graph.nodes()) {
    const auto twin = is_variable(*node) ? twins.find(variable_key(*node)) : twins.end();
    if (twin != twins.end())
      GraphEditor(graph).annotate(*node, "shared_name", resource_name(*twin->second));
  }
}

}  // namespace headrace

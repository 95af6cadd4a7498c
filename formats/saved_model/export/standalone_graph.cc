#include "formats/saved_model/export/standalone_graph.h"

#include "formats/graph_edits.h"
#include "formats/saved_model/saver.h"
#include "graph/resource_names.h"
#include "ops/text/tables.h"

namespace headrace {
namespace {

std::optional<std::string> asset_in(const SavedModel& model, const Tensor& value) {
  return model.source ? model.source->asset_named_by(value) : std::nullopt;
}

void detach_variable(const Node& node, const Tensor* value, NodeSpec& spec) {
  if (!value && node.attrs.contains(kLostValueAttr)) {
    fail(ErrorCode::kFailedPrecondition, "variable '{}' has no value to save: {}",
         variable_key(node), node.attr<std::string>(kLostValueAttr));
  }
  spec.attrs.erase(kInitialValueAttr);
  // TensorFlow takes all resource variables without a shared name for one.
  spec.attrs.insert_or_assign("shared_name", resource_name(node));
  // An assignment that does not validate may have changed its shape.
  if (!node.attrs.contains("shape") || (value && !declared_type_of(node).admits(*value)))
    spec.attrs.insert_or_assign("shape", Shape::unknown());
}

/// Adds the variables that stand for paths to `asset_variables`, by key.
void detach_graph(Graph& graph, const SavedModel& model, const SavedState& state,
                  std::map<std::string, std::string>& asset_variables) {
  Graph result(graph.ops());
  copy_edited(graph, result, [&](const Node& node, NodeSpec& spec) {
    spec.device.clear();
    if (node.attrs.contains(kRunsOnceAttr)) {
      spec.op.clear();
    } else if (is_lasting_variable(node)) {
      const auto value = state.variables.find(variable_key(node));
      detach_variable(node, value == state.variables.end() ? nullptr : &value->second, spec);
    } else if (is_named_table(node) && state.tables.contains(table_key(node))) {
      // `tf.saved_model.load` gives any other table a name of its own for each node.
      spec.attrs.insert_or_assign("shared_name", resource_name(node));
      spec.attrs.insert_or_assign("use_node_name_sharing", true);
    } else if (node.op == "Const" && node.output().constant()) {
      // Freezing makes a constant of a variable that holds a path.
      const std::optional<std::string> asset = asset_in(model, *node.output().constant());
      if (!asset) return;
      const std::string key = "asset_path/" + *asset;
      asset_variables[key] = *asset;
      const Attrs attrs = {{"dtype", DType::kString}, {"shape", Shape()}, {"shared_name", key}};
      const Node& variable =
          result.add({"VarHandleOp", {}, attrs, graph.unique_name(node.name + "/path")});
      spec = {"ReadVariableOp",
              {variable.output()},
              {{"dtype", DType::kString}},
              node.name,
              spec.control_inputs};
    }
  });
  graph = std::move(result);
}

/// The name of a node of the main graph for the same variable or table.
std::string declare_in_main_graph(Graph& graph, const Node& node) {
  if (graph.find(node.name) == &node) return node.name;
  std::vector<Value> inputs;  // a dense table's reserved keys
  for (const Value& input : node.inputs) {
    if (!input.constant())
      fail(ErrorCode::kUnimplemented, "{} is made from computed keys", node.describe());
    inputs.push_back(graph.add({"Const", {}, {{"value", *input.constant()}}}).output());
  }
  return graph.add({node.op, inputs, node.attrs, graph.unique_name(node.name)}).name;
}

}  // namespace

StandaloneGraph::StandaloneGraph(const SavedModel& model, const SavedState& state)
    : module(model.module) {
  std::map<std::string, std::string> assets;
  for (Graph* graph : graphs_in(module)) detach_graph(*graph, model, state, assets);
  std::set<std::string> kept;
  for (const Node* node : module.graph.nodes()) {
    if (is_named_table(*node)) kept.insert(node->name);
  }
  for (const auto& entry : model.signatures) {
    for (const auto* entries : {&entry.second.inputs, &entry.second.outputs}) {
      for (const auto& item : *entries) kept.emplace(module.graph.locate(item.tensor).node);
    }
  }
  erase_saver(module, {model.source ? model.source->table_imports : ""}, kept);

  for (const auto& [key, value] : state.variables) {
    if (const std::optional<std::string> asset = asset_in(model, value)) assets[key] = *asset;
  }
  std::set<std::string> seen;
  for (const Node* node : nodes_in(module)) {
    if (is_named_table(*node)) {
      const std::string key = table_key(*node);
      if (state.tables.contains(key) && !tables.contains(key))
        tables[key] = declare_in_main_graph(module.graph, *node);
    }
    if (!is_lasting_variable(*node)) continue;
    const std::string key = variable_key(*node);
    const bool is_new = seen.insert(key).second;
    if (!is_new || module.graph.find(node->name) != node) shared_variables.insert(key);
    if (is_new && assets.contains(key)) {
      asset_variables[declare_in_main_graph(module.graph, *node)] = assets.at(key);
    } else if (is_new && state.variables.contains(key)) {
      variables[key] = declare_in_main_graph(module.graph, *node);
    }
  }
}

}  // namespace headrace

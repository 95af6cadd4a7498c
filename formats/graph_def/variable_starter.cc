#include "formats/graph_def/variable_starter.h"

#include <headrace/analysis.h>

#include "formats/graph_edits.h"
#include "graph/initial_values.h"
#include "graph/resource_names.h"

namespace headrace {
namespace {

constexpr const char* kStarterName = "start_variables";
constexpr const char* kStartsVariablesAttr = "_starts_variables";

/// Null unless it has a value that it can hold.
const Tensor* value_to_start_from(const Node& node) {
  const auto found = node.attrs.find(kInitialValueAttr);
  if (found == node.attrs.end() || !is_lasting_variable(node)) return nullptr;
  const auto* value = found->second.get_if<Tensor>();
  return value && value->dtype() == node.attr<DType>("dtype") ? value : nullptr;
}

Function assigning_factory(const std::map<std::string, const Node*>& variables,
                           const OpRegistry& ops) {
  Graph body(ops);
  for (const auto& entry : variables) {
    const Node& variable = *entry.second;
    const Tensor& start = *value_to_start_from(variable);
    const bool is_ref = variable.outputs[0].is_ref;
    const Attrs attrs = {{"dtype", start.dtype()},
                         {"shape", start.shape()},
                         {"container", variable.attr<std::string>("container")},
                         {"shared_name", resource_name(variable)}};
    const Value handle = body.add({is_ref ? "VariableV2" : "VarHandleOp", {}, attrs}).output();
    const Value value = body.add({"Const", {}, {{"value", start}}}).output();
    const Node& assignment = body.add(
        {is_ref ? "Assign" : "AssignVariableOp", {handle, value}, {{"validate_shape", false}}});
    body.add({"_Target", {}, {}, body.unique_name("assigned"), {&assignment}});
  }
  return as_factory(std::move(body));
}

InitialValues values_assigned_in(const Graph& body) {
  InitialValues values;
  for (const Node* node : body.nodes()) {
    if ((node->op == "Assign" || node->op == "AssignVariableOp") &&
        is_variable(*node->inputs[0].node) && node->inputs[1].constant())
      values.emplace(variable_key(*node->inputs[0].node), *node->inputs[1].constant());
  }
  return values;
}

}  // namespace

void add_variable_starter(Module& module) {
  std::map<std::string, const Node*> variables;
  for (const Node* node : nodes_in(module)) {
    if (value_to_start_from(*node)) variables.emplace(variable_key(*node), node);
  }
  if (variables.empty()) return;
  const auto is_started = [&](const Node* node) {
    return is_lasting_variable(*node) && variables.contains(variable_key(*node));
  };
  const std::set<std::string> with_variables = functions_reaching(
      module, [&](const Graph& body) { return std::ranges::any_of(body.nodes(), is_started); });
  const auto has_variable = [&](const std::string& name) { return with_variables.contains(name); };
  // TensorFlow takes all resource variables without a shared name for one.
  const auto strip = [&](const Node& node, NodeSpec& spec) {
    if (!is_started(&node)) return;
    spec.attrs.erase(kInitialValueAttr);
    spec.attrs.insert_or_assign("shared_name", resource_name(node));
  };
  const OpRegistry& ops = module.graph.ops();
  Function factory = assigning_factory(variables, ops);
  for (const std::string& name : with_variables) {
    Graph body(ops);
    copy_edited(module.function(name).body, body, strip);
    module.functions.at(name).body = std::move(body);
  }
  NodeSpec starter = running_once(module.add_function(kStarterName, std::move(factory)));
  starter.name = module.graph.unique_name(kStarterName);
  starter.attrs.emplace(kStartsVariablesAttr, true);
  Graph graph(ops);
  const Node* once = &graph.add(std::move(starter));
  copy_edited(module.graph, graph, [&](const Node& node, NodeSpec& spec) {
    strip(node, spec);
    if (is_started(&node) || std::ranges::any_of(called_functions(node), has_variable))
      spec.control_inputs.push_back(once);
  });
  module.graph = std::move(graph);
}

void fold_variable_starter(Module& module) {
  if (!may_have_op(module.graph, {"OneShotIterator"})) return;
  std::set<const Node*> starters;
  std::set<std::string> factories;
  InitialValues values;
  for (const Node* node : callers_in(module.graph)) {
    const auto is_wait = [](const Use& use) { return use.port == kControlPort; };
    if (node->op != "OneShotIterator" || !node->attrs.contains(kStartsVariablesAttr) ||
        !std::ranges::all_of(module.graph.uses(*node), is_wait))
      continue;
    const std::string& factory = node->attr<FunctionRef>("dataset_factory").name;
    starters.insert(node);
    factories.insert(factory);
    values.merge(values_assigned_in(module.function(factory).body));
  }
  if (starters.empty()) return;
  Graph graph(module.graph.ops());
  copy_edited(module.graph, graph, [&](const Node& node, NodeSpec& spec) {
    if (starters.contains(&node)) spec.op.clear();
  });
  module.graph = std::move(graph);
  for (const Node* node : nodes_in(module)) {
    for (const std::string& name : called_functions(*node)) factories.erase(name);
  }
  for (const std::string& name : factories) module.functions.erase(name);
  set_initial_values(module, values);
}

}  // namespace headrace

#include "graph/initial_values.h"

#include <algorithm>

#include "core/fail.h"
#include "graph/resource_names.h"

namespace headrace {
namespace {

void set_initial_values_in(Graph& graph, const InitialValues& values) {
  const auto is_given = [&](const Node* node) {
    return is_variable(*node) && values.contains(variable_key(*node));
  };
  const std::vector<const Node*> nodes = graph.nodes();
  if (std::ranges::none_of(nodes, is_given)) return;
  Graph result(graph.ops());
  std::vector<const Node*> copies(graph.id_limit());
  for (const Node* node : nodes) {
    NodeSpec spec = graph.spec_of(*node, copies);
    if (is_given(node)) {
      const Attr& value = values.at(variable_key(*node));
      spec.attrs.erase(kInitialValueAttr);
      spec.attrs.erase(kLostValueAttr);
      spec.attrs.emplace(value.get_if<Tensor>() ? kInitialValueAttr : kLostValueAttr, value);
    }
    copies[node->id] = &result.add(std::move(spec));
  }
  graph = std::move(result);
}

}  // namespace

bool is_variable(const Node& node) {
  return node.op == "VarHandleOp" || node.op == "VariableV2" || node.op == "Variable";
}

std::string variable_key(const Node& node) {
  const auto& container = node.attr<std::string>("container");
  return (container.empty() ? "" : container + "/") + resource_name(node);
}

const Tensor* initial_value(const Node& node) {
  if (!is_variable(node) || !node.attrs.contains(kInitialValueAttr)) return nullptr;
  const auto& value = node.attr<Tensor>(kInitialValueAttr);
  // Its shape may differ from the declared one, as after an assignment that does not validate.
  if (const DType dtype = node.attr<DType>("dtype"); value.dtype() != dtype) {
    reject("the variable is {}, but its initial value is {}", to_string(dtype),
           to_string(value.dtype()));
  }
  return &value;
}

void set_initial_values(Module& module, const InitialValues& values) {
  set_initial_values_in(module.graph, values);
  for (auto& entry : module.functions) set_initial_values_in(entry.second.body, values);
}

}  // namespace headrace

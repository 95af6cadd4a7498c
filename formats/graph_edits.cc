#include "formats/graph_edits.h"

#include <headrace/variables.h>

#include "graph/resource_names.h"

namespace headrace {
namespace {

Attrs int64_element_attrs() {
  return {{"output_types", std::vector{DType::kInt64}}, {"output_shapes", std::vector{Shape()}}};
}

}  // namespace

std::vector<Graph*> graphs_in(Module& module) {
  std::vector<Graph*> graphs = {&module.graph};
  graphs.reserve(1 + module.functions.size());
  for (auto& entry : module.functions) graphs.push_back(&entry.second.body);
  return graphs;
}

std::vector<const Node*> nodes_in(const Module& module) {
  std::vector<const Node*> nodes = module.graph.nodes();
  for (const auto& entry : module.functions)
    std::ranges::copy(entry.second.body.nodes(), std::back_inserter(nodes));
  return nodes;
}

void copy_edited(const Graph& source, Graph& result,
                 const std::function<void(const Node&, NodeSpec&)>& edit) {
  std::vector<const Node*> copies(source.id_limit());
  for (const Node* node : source.nodes()) {
    NodeSpec spec = source.spec_of(*node, copies);
    std::erase(spec.control_inputs, nullptr);
    edit(*node, spec);
    if (!spec.op.empty()) copies[node->id] = &result.add(std::move(spec));
  }
}

NodeSpec running_once(const FunctionRef& factory) {
  Attrs attrs = int64_element_attrs();
  attrs.emplace("dataset_factory", factory);
  attrs.emplace(kRunsOnceAttr, true);
  return {"OneShotIterator", {}, attrs};
}

Function as_factory(Graph body) {
  const Value one = body.add({"Const", {}, {{"value", Tensor::scalar<std::int64_t>(1)}}}).output();
  const Value nothing = body.add({"RangeDataset", {one, one, one}, int64_element_attrs()}).output();
  body.add({"_Retval", {nothing}, {{"index", 0}}});
  return {std::move(body)};
}

bool is_lasting_variable(const Node& node) {
  return is_variable(node) && !(node.op == "VarHandleOp" && is_anonymous_resource(node));
}

std::string table_key(const Node& table) {
  return table.attr<std::string>("container") + "/" + resource_name(table);
}

}  // namespace headrace

#include "graph/analysis.h"

namespace headrace {
namespace {

void collect_functions(const Attr& attr, std::vector<std::string>& names) {
  if (const auto* function = attr.get_if<FunctionRef>()) {
    names.push_back(function->name);
    for (const auto& entry : function->attrs) collect_functions(entry.second, names);
  } else if (const auto* list = attr.get_if<Attr::List>()) {
    for (const Attr& item : *list) collect_functions(item, names);
  }
}

}  // namespace

std::vector<std::string> called_functions(const Node& node) {
  std::vector<std::string> names;
  for (const auto& entry : node.attrs) collect_functions(entry.second, names);
  return names;
}

std::set<std::string> reachable_functions(const Module& module, const Graph& graph) {
  std::set<std::string> reached;
  std::vector<const Graph*> pending = {&graph};
  while (!pending.empty()) {
    const Graph& caller = *pending.back();
    pending.pop_back();
    for (const Node* node : caller.nodes()) {
      std::vector<std::string> names = called_functions(*node);
      if (node->has(kUnknownOp)) {
        names.push_back(node->op);  // TensorFlow 1 calls a function by using it as an op
        std::erase_if(names, [&](const auto& name) { return !module.functions.contains(name); });
      }
      for (const std::string& name : names) {
        if (reached.insert(name).second) pending.push_back(&module.function(name).body);
      }
    }
  }
  return reached;
}

std::vector<bool> needed_nodes(const Graph& graph) {
  std::vector<const Node*> roots = graph.nodes();
  std::erase_if(roots, [](const Node* node) {
    const bool is_output = node->has(kBoundary) && node->outputs.empty();
    return !is_output && (!node->has(kStateful) || node->has(kUnknownOp));
  });
  return graph.reachable_from(roots);
}

std::vector<const Node*> sinks(const Graph& graph) {
  std::vector<const Node*> nodes = graph.nodes();
  std::erase_if(nodes, [&](const Node* node) {
    return graph.use_count(*node) > 0 || node->op == "Placeholder";
  });
  return nodes;
}

}  // namespace headrace

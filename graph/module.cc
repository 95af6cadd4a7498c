#include <headrace/analysis.h>

#include "core/fail.h"
#include "graph/infer.h"
#include "graph/storage/graph_editor.h"
#include "graph/storage/graph_impl.h"

namespace headrace {
namespace {

template <class Check>
void check_each(const std::vector<const Node*>& nodes, const Check& check) {
  for (const Node* node : nodes) {
    try {
      check(*node);
    } catch (...) {
      rethrow_in(node->describe());
    }
  }
}

void verify_inputs(const Node& node) {
  for (const Value& input : node.inputs) {
    if (input.node->is_erased) reject("its input '{}' is not in the graph", input.name());
  }
  check_inputs(node, declared_inputs(node));
}

/// Each node was checked as it was added, so this looks only at what an edit can have broken.
void verify_graph(const Module& module, const Graph& graph) {
  const auto& impl = GraphEditor::inside(graph);
  impl.order();  // throws on a cycle
  if (impl.has_doubtful_edges) check_each(graph.nodes(), verify_inputs);
  check_each(impl.census.callers(), [&](const Node& node) {
    // An unknown op may name an op where we would expect a function, as SymbolicGradient does.
    if (node.has(kUnknownOp)) return;
    for (const std::string& name : called_functions(node)) module.function(name);
  });
}

}  // namespace

const Function& Module::function(std::string_view name) const {
  if (const auto found = functions.find(name); found != functions.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(functions.size());
  for (const auto& entry : functions) names.push_back(entry.first);
  fail(ErrorCode::kNotFound, "no function is named '{}'{}", name, did_you_mean(name, names));
}

FunctionRef Module::add_function(std::string_view name, Function function) {
  std::string unique(name);
  // The steps grow, since a long run of numbers is taken where earlier functions were erased.
  for (std::size_t step = 0; functions.contains(unique); step += 1 + step / 4) {
    unique = fmt::format("{}_{}", name, functions.size() + step);
  }
  functions.emplace(unique, std::move(function));
  return {unique};
}

void verify(const Module& module) {
  verify_graph(module, module.graph);
  for (const auto* entries : {&module.interface.inputs, &module.interface.outputs}) {
    for (const Interface::Entry& entry : *entries) module.graph.value(entry.name);
  }
  for (const auto& [name, function] : module.functions) {
    try {
      verify_graph(module, function.body);
      function.body.arguments();
      function.body.results();
    } catch (...) {
      rethrow_in(fmt::format("function '{}'", name));
    }
  }
}

}  // namespace headrace

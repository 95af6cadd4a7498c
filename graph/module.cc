#include "core/fail.h"
#include "graph/analysis.h"
#include "graph/infer.h"

namespace headrace {
namespace {

void verify_node(const Module& module, const Graph& graph, const Node& node) {
  for (const Value& input : node.inputs) {
    if (graph.find(input.node->name) != input.node) {
      reject("its input '{}' is not in the graph", input.name());
    }
  }
  check_inputs(node, declared_inputs(node));
  for (const std::string& name : called_functions(node)) {
    // An unknown op may name an op where we would expect a function, as SymbolicGradient does.
    if (!node.has(kUnknownOp)) module.function(name);
  }
}

void verify_graph(const Module& module, const Graph& graph) {
  for (const Node* node : graph.nodes()) {
    try {
      verify_node(module, graph, *node);
    } catch (...) {
      rethrow_in(node->describe());
    }
  }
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
  for (std::size_t n = functions.size(); functions.contains(unique); ++n) {
    unique = fmt::format("{}_{}", name, n);
  }
  functions.emplace(unique, std::move(function));
  return {unique};
}

void verify(const Module& module) {
  verify_graph(module, module.graph);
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

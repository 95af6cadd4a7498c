#include "graph/gradients.h"

#include <headrace/analysis.h>

namespace headrace {
namespace {

const std::string* text_attr(const Attrs& attrs, std::string_view name) {
  const auto found = attrs.find(name);
  return found == attrs.end() ? nullptr : found->second.get_if<std::string>();
}

std::map<std::string, std::string> gradients_by_op_type(const Module& module) {
  std::map<std::string, std::string> functions;
  for (const auto& [name, function] : module.functions) {
    const auto types = function.attrs.find(kGradientOfAttr);
    if (types == function.attrs.end() || !types->second.get_if<Attr::List>()) continue;
    for (const Attr& type : *types->second.get_if<Attr::List>()) {
      if (const auto* text = type.get_if<std::string>()) functions.emplace(*text, name);
    }
  }
  return functions;
}

}  // namespace

std::set<std::string> gradient_functions(const Module& source, const Module& kept) {
  const std::map<std::string, std::string> by_op_type = gradients_by_op_type(source);
  std::set<std::string> needed;
  std::vector<std::string> pending;
  const auto need = [&](const std::string& name) {
    if (source.functions.contains(name) && needed.insert(name).second) pending.push_back(name);
  };
  const auto need_gradients_in = [&](const Module& module, const Graph& graph) {
    const auto need_by_op_type = [&](const Graph& body) {
      if (by_op_type.empty()) return;
      for (const Node* node : body.nodes()) {
        const std::string* type = text_attr(node->attrs, "_gradient_op_type");
        if (type && by_op_type.contains(*type)) need(by_op_type.at(*type));
      }
    };
    const std::set<std::string> called =
        for_each_called_graph(module, graph, false, need_by_op_type);
    for (const std::string& name : called) {
      if (const std::string* gradient = text_attr(module.function(name).attrs, kGradientAttr))
        need(*gradient);
    }
    return called;
  };
  need_gradients_in(kept, kept.graph);
  while (!pending.empty()) {
    const Function& function = source.function(pending.back());
    pending.pop_back();
    if (const std::string* gradient = text_attr(function.attrs, kGradientAttr)) need(*gradient);
    std::ranges::for_each(need_gradients_in(source, function.body), need);
  }
  return needed;
}

}  // namespace headrace

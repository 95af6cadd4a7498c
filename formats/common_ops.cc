#include "formats/common_ops.h"

#include <headrace/analysis.h>
#include <headrace/formula.h>
#include <headrace/rewriter.h>

#include "core/fail.h"
#include "graph/storage/graph_editor.h"
#include "ops/fusion/fused_op.h"

namespace headrace {
namespace {

void expand_own_ops(Module& module, Graph& graph) {
  // What one op stands for may hold another, as a fused region holds a `_MulAdd`.
  constexpr int kMostRounds = 4;
  for (int round = 0; round < kMostRounds; ++round) {
    Rewriter rewriter(module, graph);
    rewriter.for_each_node([&](const Node& node) {
      if (node.def->export_rule) rewriter.replace(node, node.def->export_rule(node, rewriter));
    });
    expand_composites(rewriter, [](const Node& node) { return bool{node.def->export_rule}; });
    if (rewriter.rewrite_count() == 0) return;
  }
  reject("ops that TensorFlow lacks are nested over {} deep", kMostRounds - 1);
}

void give_tensorflow_names_in(Graph& graph) {
  const auto may_begin = [](unsigned char c) { return (c < 0x80 && std::isalnum(c)) || c == '.'; };
  const auto is_odd = [&](char c) {
    return !may_begin(c) && std::string_view("_-/>").find(c) == std::string_view::npos;
  };
  for (const Node* node : graph.nodes()) {
    std::string name = node->name;
    std::ranges::replace_if(name, is_odd, '_');
    if (!may_begin(name[0])) name.insert(0, name.starts_with('/') ? "onnx" : "node");
    if (name != node->name) GraphEditor(graph).rename(*node, graph.unique_name(name));
  }
}

}  // namespace

Module in_common_ops(Module module) {
  const std::set<std::string> were_called = reachable_functions(module, module.graph);
  expand_own_ops(module, module.graph);
  for (std::size_t seen = 0; seen != module.functions.size();) {  // an expansion may add some
    seen = module.functions.size();
    for (auto& entry : module.functions) expand_own_ops(module, entry.second.body);
  }
  const std::set<std::string> are_called = reachable_functions(module, module.graph);
  std::erase_if(module.functions, [&](const auto& entry) {
    return is_fused_body(entry.second.body) ||
           (were_called.contains(entry.first) && !are_called.contains(entry.first));
  });
  return module;
}

void give_tensorflow_names(Module& module) {
  give_tensorflow_names_in(module.graph);
  for (auto& entry : module.functions) give_tensorflow_names_in(entry.second.body);
}

}  // namespace headrace

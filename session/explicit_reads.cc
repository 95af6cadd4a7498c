#include "graph/graph_editor.h"
#include "graph/infer.h"
#include "session/binding.h"

namespace headrace {
namespace {

/// TensorFlow reads the variable when the consumer runs, so after all that the consumer waits for.
std::vector<const Node*> waits_of(const Graph& graph, const GraphEditor& editor,
                                  const Node& consumer) {
  std::vector<const Node*> waits = graph.control_inputs(consumer);
  for (const Value& input : consumer.inputs) {
    const bool is_bare_variable = input.type().is_ref && input.node->inputs.empty();
    if (editor.follows_effect(*input.node) && !is_bare_variable) waits.push_back(input.node);
  }
  return waits;
}

}  // namespace

void make_reads_explicit(Graph& graph) {
  GraphEditor editor(graph);
  const auto is_ref = [](const Value& value) { return value.type().is_ref; };
  for (const Node* node : graph.nodes()) {
    if (node->has(kUnknownOp) || node->op == "Snapshot" ||
        std::ranges::none_of(node->inputs, is_ref))
      continue;
    const std::vector<Type> declared = declared_inputs(*node);
    const std::vector<const Node*> waits = waits_of(graph, editor, *node);
    for (int i = 0; i < std::ssize(declared); ++i) {
      const Value ref = node->inputs[i];
      if (!is_ref(ref) || declared[i].is_ref) continue;
      NodeSpec read{"Snapshot", {ref}, {}, graph.unique_name(ref.node->name + "/snapshot"), waits};
      std::erase(read.control_inputs, ref.node);
      editor.set_input(*node, i, graph.add(std::move(read)).output());
    }
  }
}

}  // namespace headrace

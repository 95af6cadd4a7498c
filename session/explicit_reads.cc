#include <headrace/analysis.h>

#include "graph/infer.h"
#include "graph/storage/census.h"
#include "graph/storage/graph_editor.h"
#include "session/binding.h"

namespace headrace {
namespace {

/// TensorFlow reads the variable when the consumer runs, so after all that the consumer waits for.
std::vector<const Node*> waits_of(const Graph& graph, const GraphEditor& editor,
                                  const Node& consumer) {
  std::vector<const Node*> waits = control_inputs_by_id(graph, consumer);
  for (const Value& input : consumer.inputs) {
    const bool is_bare_variable = input.type().is_ref && input.node->inputs.empty();
    if (editor.follows_effect(*input.node) && !is_bare_variable) waits.push_back(input.node);
  }
  return waits;
}

}  // namespace

void make_reads_explicit(Graph& graph) {
  const auto gives_ref = [](const OpDef& def) {
    return std::ranges::any_of(def.outputs, &ArgDef::is_ref);
  };
  if (!Census::of(graph).has_op_that(gives_ref)) return;
  GraphEditor editor(graph);
  const auto is_ref = [](const Value& value) { return value.type().is_ref; };
  for (const Node* node : graph.nodes()) {
    if (node->has(kUnknownOp) || node->op == "Snapshot" ||
        std::ranges::none_of(node->inputs, is_ref))
      continue;
    const std::vector<Type> declared = declared_inputs(*node);
    std::vector<const Node*> waits = waits_of(graph, editor, *node);
    // So that m reads wait for n nodes with m + n edges.
    constexpr std::size_t kMostLooseWaits = 8;
    if (waits.size() > kMostLooseWaits && std::ranges::count_if(node->inputs, is_ref) > 1)
      waits = {&graph.add({"NoOp", {}, {}, graph.unique_name(node->name + "/waits"), waits})};
    std::vector<Value> inputs = node->inputs;
    for (int i = 0; i < std::ssize(declared); ++i) {
      const Value ref = node->inputs[i];
      if (!is_ref(ref) || declared[i].is_ref) continue;
      NodeSpec read{"Snapshot", {ref}, {}, graph.unique_name(ref.node->name + "/snapshot"), waits};
      std::erase(read.control_inputs, ref.node);
      inputs[i] = graph.add(std::move(read)).output();
    }
    editor.set_inputs(*node, inputs);
  }
}

}  // namespace headrace

#include "graph/rewriting/removal.h"

#include <unordered_map>
#include <unordered_set>

#include <headrace/analysis.h>

#include "graph/initial_values.h"

namespace headrace {

bool is_restored_variable(const Node& node) {
  return node.inputs.empty() && node.attrs.contains(kInitialValueAttr);
}

bool is_removable(const Node& node) {
  return (!node.has(kStateful) && !node.has(kBoundary)) || is_restored_variable(node);
}

void sort_unique(Nodes& nodes) {
  std::ranges::sort(nodes, {}, &Node::id);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
}

bool has_sorted(const Nodes& nodes, const Node* node) {
  return std::ranges::binary_search(nodes, node->id, {}, &Node::id);
}

void append_control_inputs(const Graph& graph, const Node& node, Nodes& nodes) {
  std::ranges::copy(control_inputs_by_id(graph, node), std::back_inserter(nodes));
}

void append_waits_of_constant(const Graph& graph, const GraphEditor& editor, const Node& constant,
                              Nodes& waits) {
  if (std::cmp_greater(editor.control_count(constant), kMostLooseWaits)) {
    waits.push_back(&constant);
  } else {
    append_control_inputs(graph, constant, waits);
  }
}

void join_if_many(Graph& graph, const Node& replaced, Nodes& waits) {
  if (waits.size() <= kMostLooseWaits) return;
  waits = {&graph.add({"NoOp", {}, {}, graph.unique_name(replaced.name + "/waits"), waits})};
}

Removal plan_removal(const Graph& graph, const GraphEditor& editor, const Node& node,
                     const Nodes& stand_ins) {
  Removal removal{{&node}, {}};
  std::unordered_map<const Node*, int> lost_uses;
  Nodes producers;
  for (std::size_t i = 0; i < removal.erased.size(); ++i) {
    const Node& going = *removal.erased[i];
    append_control_inputs(graph, going, removal.waits);
    for (const Value& input : going.inputs) {
      // What stays, and imposes no order, need not be counted.
      if (has_sorted(stand_ins, input.node) && !editor.follows_effect(*input.node) &&
          editor.control_count(*input.node) == 0)
        continue;
      const int lost = ++lost_uses[input.node];
      if (lost == 1) producers.push_back(input.node);
      if (lost == graph.use_count(*input.node) && is_removable(*input.node) &&
          !has_sorted(stand_ins, input.node)) {
        removal.erased.push_back(input.node);
        lost_uses[input.node] = 0;
      }
    }
  }
  for (const Node* producer : producers) {
    if (lost_uses[producer] == 0) continue;
    if (producer->op == "Const" || is_restored_variable(*producer)) {
      append_waits_of_constant(graph, editor, *producer, removal.waits);
    } else if (editor.follows_effect(*producer)) {
      removal.waits.push_back(producer);
    }
  }
  sort_unique(removal.waits);
  return removal;
}

void drop_implied(const Graph& graph, const Nodes& nodes, Nodes& waits) {
  if (waits.empty()) return;
  std::unordered_set<const Node*> implied(nodes.begin(), nodes.end());
  for (const Node* node : nodes) {
    for (const Value& input : node->inputs) implied.insert(input.node);
    for (const Node* control : control_inputs_by_id(graph, *node)) implied.insert(control);
  }
  std::erase_if(waits, [&](const Node* wait) { return implied.contains(wait); });
}

}  // namespace headrace

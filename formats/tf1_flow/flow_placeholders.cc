#include <algorithm>

#include "formats/tf1_flow/flow_steps.h"

namespace headrace::flow {
namespace {

/// Whether it has inputs, and they are only those that put it in a branch or a loop.
bool hangs_on_pivots(const FlowGraph& graph, const Vertex& vertex) {
  const auto is_pivot = [&](const Edge& input) {
    if (!input.is_control()) return false;
    const Vertex& pivot = graph[input.node];
    if (pivot.is("Identity")) return graph[pivot.inputs[0].node].is("Switch");
    return std::ranges::any_of(
        pivot.inputs, [&](const Edge& edge) { return graph.is_back_edge(input.node, edge); });
  };
  return !vertex.inputs.empty() && std::ranges::all_of(vertex.inputs, is_pivot);
}

}  // namespace

// The vertex stays for its consumers, as an Identity of a copy that takes over its name.
void hoist_placeholders(FlowGraph& graph) {
  for (int id = 0, count = graph.size(); id < count; ++id) {
    Vertex& inner = graph[id];
    const bool has_default = inner.is("PlaceholderWithDefault") && inner.inputs.size() == 1 &&
                             graph[inner.inputs[0].node].is("Const");
    if (!has_default && !inner.is("Placeholder")) continue;
    const Vertex& source = has_default ? graph[inner.inputs[0].node] : inner;
    if (!hangs_on_pivots(graph, source)) continue;
    Vertex outer = inner;
    outer.inputs.clear();
    if (has_default) outer.inputs.push_back({graph.add({source.spec, {}, source.dtypes})});
    inner.inputs = source.controls();
    inner.inputs.insert(inner.inputs.begin(), {graph.add(std::move(outer))});
    inner.become("Identity");
    inner.spec.name += "/inside";
    inner.is_made = true;
  }
}

}  // namespace headrace::flow

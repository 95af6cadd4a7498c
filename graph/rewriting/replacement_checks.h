#pragma once

#include "graph/rewriting/removal.h"

// Whether values may take the place of others. Each throws before the graph is changed.
namespace headrace {

void check_replacement(const GraphEditor& editor, const Node& node, std::span<const Value> values);

/// For each of `nodes`, by port, the replacement's output that takes over its uses. It is empty for
/// a node whose values all stay among them.
std::vector<std::vector<Value>> group_replacements(const Graph& graph, const GraphEditor& editor,
                                                   std::span<const Node* const> nodes,
                                                   std::span<const Value> values,
                                                   const Node& replacement);

/// Puts the nodes of `old_values` into `nodes`. Returns for each, by port, what takes over its
/// uses.
std::vector<std::vector<Value>> replacements_by_node(const Graph& graph, const GraphEditor& editor,
                                                     std::span<const Value> old_values,
                                                     std::span<const Value> values, Nodes& nodes);

}  // namespace headrace

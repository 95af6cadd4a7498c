#pragma once

#include <set>
#include <string>
#include <vector>

#include <headrace/graph.h>

namespace headrace {

/// The functions that a node's attributes name.
std::vector<std::string> called_functions(const Node& node);

/// The functions that `graph` can reach, directly or not. Throws if the module lacks one.
std::set<std::string> reachable_functions(const Module& module, const Graph& graph);

/// By node id: what a run of the graph needs for its results, targets and known effects.
std::vector<bool> needed_nodes(const Graph& graph);

/// Nodes that nothing uses, without the placeholders among them.
std::vector<const Node*> sinks(const Graph& graph);

}  // namespace headrace

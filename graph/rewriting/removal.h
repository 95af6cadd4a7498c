#pragma once

#include "graph/storage/graph_editor.h"

// Which nodes go with one that is replaced, and how the order of effects outlives them.
namespace headrace {

using Nodes = std::vector<const Node*>;

// Past this many, the nodes to wait for are joined by a NoOp. Handing a growing list of them down a
// chain of rewrites, or to each of many nodes, would take quadratic time.
inline constexpr std::size_t kMostLooseWaits = 8;

/// A variable that comes with its value is there whether or not its node runs.
bool is_restored_variable(const Node& node);
bool is_removable(const Node& node);

/// By id, which is the order that `has_sorted` needs.
void sort_unique(Nodes& nodes);
bool has_sorted(const Nodes& nodes, const Node* node);

/// What goes when a node does, and what its replacement must still wait for.
struct Removal {
  Nodes erased;  // consumers first
  Nodes waits;
};

Removal plan_removal(const Graph& graph, const GraphEditor& editor, const Node& node,
                     const Nodes& stand_ins);

void append_control_inputs(const Graph& graph, const Node& node, Nodes& nodes);
/// What stands for `constant` as a node to wait for: its control inputs, while those are few.
void append_waits_of_constant(const Graph& graph, const GraphEditor& editor, const Node& constant,
                              Nodes& waits);
void join_if_many(Graph& graph, const Node& replaced, Nodes& waits);
/// Leaves out of `waits` what `nodes` are or depend on directly.
void drop_implied(const Graph& graph, const Nodes& nodes, Nodes& waits);

}  // namespace headrace

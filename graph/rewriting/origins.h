#pragma once

#include "graph/storage/graph_editor.h"

// How a rewrite's new nodes come to name the source nodes that they stand for.
namespace headrace {

/// Appends the shorter list to the longer, so that folding a long chain stays linear.
void absorb_origins(std::vector<std::string>& into, std::vector<std::string> from);

/// Of a node that is about to be erased.
std::vector<std::string> take_origins(GraphEditor& editor, const Node& node);

/// The copies of a called function's nodes come with their origins, and keep them. Any other added
/// node comes from `node`, and its `heir` also from all that is `erased` with it.
void hand_down_origins(GraphEditor& editor, const Node& node, std::span<const Node* const> added,
                       const Node* heir, std::span<const Node* const> erased);

}  // namespace headrace

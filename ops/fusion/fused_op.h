#pragma once

#include <headrace/fusion_role.h>
#include <headrace/graph.h>

// `_Fused` is our op for a fused region. It means a call of the function `f`, which holds the
// region's own nodes, and a kernel may always run it as that.
namespace headrace {

inline constexpr const char* kFusedOp = "_Fused";
/// On the results of such a function, so that its nodes are not fused once more.
inline constexpr const char* kFusedResultAttr = "_fused";

/// On a node that a pass has kept out of all regions.
inline constexpr const char* kUnfusedAttr = "_unfused";

bool is_fused_body(const Graph& graph);

/// Whether the value of this input may be computed inside the node's region.
bool may_compute_input(const Node& node, int input);

/// Throws unless a `_Fused` node has the inputs and outputs of its function.
void check_fits_body(const Node& node, const Graph& body);

/// Adds the nodes of a `_Fused` node's function through `add`, and returns its results.
std::vector<Value> copy_body(const Graph& body, std::span<const Value> arguments,
                             const std::function<const Node&(NodeSpec)>& add);

}  // namespace headrace

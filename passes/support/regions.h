#pragma once

#include <headrace/pass.h>

#include "ops/fusion/fused_op.h"

// What the three fusion passes share: finding regions, and putting a `_Fused` node in their place.
namespace headrace {

/// Connected nodes, producers first, that one node can replace without making a cycle.
using Region = std::vector<const Node*>;

/// The option that bounds a region, and so the time that compiling it takes.
inline constexpr std::pair<const char*, int> kMaxNodesOption = {"max_nodes", 256};

/// As `fusability`, except that a `_Fused` node with nothing but elementwise work counts as that.
FusionRole role_in(const Module& module, const Node& node);

/// Calls `visit` on each largest region of elementwise nodes, and of reductions too if asked. It
/// may fuse that region. Does nothing inside a fused region.
void for_each_region(Rewriter& rewriter, const PassContext& context, bool takes_reductions,
                     const std::function<void(Region)>& visit);

/// The nodes of this role whose only uses are in the region, which could therefore lead it.
std::vector<const Node*> leaders_of(const Rewriter& rewriter, const Region& region,
                                    FusionRole role);

/// Takes in the slices that lead the region, and fuses it unless it is still a single node.
void fuse_region(Rewriter& rewriter, Region region);

/// Tells `--explain` why each node for which `concerns` holds can have no place in a region.
void explain_obstacles(Rewriter& rewriter, bool (*concerns)(const Node&));

}  // namespace headrace

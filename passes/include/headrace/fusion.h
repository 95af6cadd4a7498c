#pragma once

#include <functional>
#include <span>
#include <vector>

#include <headrace/fusion_role.h>
#include <headrace/pass.h>

// Finding regions, and putting in their place a `_Fused` node, which runs as compiled loops.
namespace headrace {

/// Connected nodes, producers first, that one node can replace without making a cycle.
using Region = std::vector<const Node*>;

/// The option that bounds a region, and so the time that compiling it takes.
inline constexpr std::pair<const char*, int> kMaxNodesOption = {"max_nodes", 256};

/// As `fusability`, except that a `_Fused` node with nothing but elementwise work counts as that.
FusionRole role_in(const Module& module, const Node& node);

/// Calls `visit` on each largest region of elementwise nodes, and of reductions too if asked. It
/// may fuse that region. Does nothing inside a fused region. The pass must have kMaxNodesOption.
void for_each_region(Rewriter& rewriter, const PassContext& context, bool takes_reductions,
                     const std::function<void(Region)>& visit);

/// The nodes of this role whose only uses are in the region, which could therefore lead it.
std::vector<const Node*> leaders_of(const Rewriter& rewriter, const Region& region,
                                    FusionRole role);

/// Puts gathers, pads and their like at the heads of one graph's regions, if it is to run on a GPU.
class IndexingHeads {
 public:
  IndexingHeads(const Rewriter& rewriter, const PassContext& context);

  Region added_to(Region region) const;

 private:
  const Rewriter& rewriter_;
  bool is_for_gpu_;
};

/// Takes in the slices that lead the region, and fuses it unless it is still a single node.
void fuse_region(Rewriter& rewriter, Region region);

/// Fuses nodes of the caller's own choosing, given in any order. Declines, and returns false, if
/// one of them has no role or a path between them leaves the set. It takes a sweep of the graph.
bool fuse_nodes(Rewriter& rewriter, const PassContext& context, std::span<const Node* const> nodes);

/// Replaces the node by a copy that no region takes in. Returns false if there is no need to.
bool keep_unfused(Rewriter& rewriter, const Node& node);
bool is_kept_unfused(const Node& node);

/// Tells `--explain` why each node for which `concerns` holds can have no place in a region.
void explain_obstacles(Rewriter& rewriter, bool (*concerns)(const Node&));

}  // namespace headrace

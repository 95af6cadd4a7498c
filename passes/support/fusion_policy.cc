#include <algorithm>

#include <headrace/analysis.h>
#include <headrace/fusion.h>

#include "core/fail.h"
#include "ops/fusion/fused_op.h"
#include "passes/support/sensitivities.h"

// What a pass needs to decide for itself which nodes are fused.
namespace headrace {
namespace {

const char* obstacle_to_member(const Rewriter& rewriter, const PassContext& context,
                               const Node& node) {
  if (is_kept_unfused(node)) return "a pass has kept it unfused";
  if (role_in(rewriter.module(), node) == FusionRole::kNone) {
    const char* obstacle = fusability(node).obstacle;
    return obstacle ? obstacle : "fused code does not take its op";
  }
  return context.sensitivities->shows_nan_bits(rewriter.graph(), node) ? kShowsNanBitsReason
                                                                       : nullptr;
}

}  // namespace

bool fuse_nodes(Rewriter& rewriter, const PassContext& context,
                std::span<const Node* const> nodes) {
  const Graph& graph = rewriter.graph();
  if (is_fused_body(graph)) return false;
  std::vector<bool> is_chosen(graph.id_limit());
  for (const Node* node : nodes) {
    if (graph.find(node->name) != node) reject("{} is not in the graph", node->describe());
    if (const char* obstacle = obstacle_to_member(rewriter, context, *node)) {
      rewriter.decline(*node, obstacle);
      return false;
    }
    is_chosen[node->id] = true;
  }

  Region region;
  std::vector<bool> has_left(graph.id_limit());  // is outside the set, and follows a member
  for (const Node* node : graph.nodes()) {
    for (const Node* before : predecessors_of(graph, *node)) {
      if (is_chosen[node->id] && has_left[before->id]) {
        rewriter.decline(*node, "a path to it from the other nodes leaves the region");
        return false;
      }
      if (!is_chosen[node->id] && (is_chosen[before->id] || has_left[before->id]))
        has_left[node->id] = true;
    }
    if (is_chosen[node->id]) region.push_back(node);
  }
  const auto waits_for_member = [&](const Node* node) {
    return std::ranges::any_of(control_inputs_by_id(graph, *node),
                               [&](const Node* control) { return is_chosen[control->id]; });
  };
  if (const auto waiting = std::ranges::find_if(region, waits_for_member);
      waiting != region.end()) {
    rewriter.decline(**waiting, "it has a control input among the other nodes");
    return false;
  }
  const int rewrites = rewriter.rewrite_count();
  if (!region.empty()) fuse_region(rewriter, std::move(region));
  return rewriter.rewrite_count() > rewrites;
}

bool is_kept_unfused(const Node& node) { return node.attrs.contains(kUnfusedAttr); }

bool keep_unfused(Rewriter& rewriter, const Node& node) {
  const bool might_fuse =
      node.def->composite || role_in(rewriter.module(), node) != FusionRole::kNone;
  if (!might_fuse || is_kept_unfused(node) || is_fused_body(rewriter.graph())) return false;
  NodeSpec spec{node.op, node.inputs, node.attrs, {}, {}, node.device};
  spec.attrs.emplace(kUnfusedAttr, true);
  return rewriter.replace(node, rewriter.add(std::move(spec)));
}

}  // namespace headrace

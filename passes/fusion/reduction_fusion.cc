#include <algorithm>

#include "graph/census.h"
#include "ops/shapes/reductions.h"
#include "passes/builtin_passes.h"
#include "passes/support/regions.h"

namespace headrace {
namespace {

bool is_reduction(const OpDef& def) { return reduction_of(def.name) || def.name == "Softmax"; }

void fuse_reductions(Rewriter& rewriter, const PassContext& context) {
  if (!Census::of(rewriter.graph()).has_op_that(is_reduction)) return;
  explain_obstacles(rewriter, [](const Node& node) { return reduction_of(node.op).has_value(); });
  const auto reduces = [](const Node* node) {
    return fusability(*node).role == FusionRole::kReduction;
  };
  for_each_region(rewriter, context, true, [&](Region region) {
    if (std::ranges::any_of(region, reduces)) fuse_region(rewriter, std::move(region));
  });
}

}  // namespace

Pass reduction_fusion_pass() {
  return {"reduction_fusion",
          "Fuses producers into reductions, and runs row-wise regions a few rows at a time.",
          fuse_reductions,
          {kMaxNodesOption}};
}

}  // namespace headrace

#include <algorithm>

#include <headrace/analysis.h>
#include <headrace/fusion.h>

#include "passes/builtin_passes.h"

namespace headrace {
namespace {

bool is_reduction_op(const OpDef& def) { return def.fusion_role == FusionRole::kReduction; }

void fuse_reductions(Rewriter& rewriter, const PassContext& context) {
  if (!has_op_that(rewriter.graph(), is_reduction_op)) return;
  explain_obstacles(rewriter, [](const Node& node) { return is_reduction_op(*node.def); });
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

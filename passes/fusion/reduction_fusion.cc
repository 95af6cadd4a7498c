#include <algorithm>

#include <headrace/analysis.h>
#include <headrace/fusion.h>

#include "passes/builtin_passes.h"

namespace headrace {
namespace {

bool is_reduction_op(const OpDef& def) { return def.fusion_role == FusionRole::kReduction; }

/// As in a squeeze-and-excite block, where an activation is both averaged and used as it is.
bool is_pooled_epilogue(const Rewriter& rewriter, const Region& region) {
  const Node& last = *region.back();
  const auto reduces = [](const Node* node) { return is_reduction_op(*node->def); };
  if (!reduces(&last) || std::ranges::count_if(region, reduces) != 1) return false;
  const auto is_outside = [&](const Use& use) {
    return std::ranges::count(region, use.consumer) == 0;
  };
  return std::ranges::any_of(rewriter.graph().uses(*last.inputs[0].node), is_outside) &&
         std::ranges::any_of(
             leaders_of(rewriter, region, FusionRole::kProduct),
             [](const Node* product) { return product->op.find("Conv") != std::string::npos; });
}

void fuse_reductions(Rewriter& rewriter, const PassContext& context) {
  if (!has_op_that(rewriter.graph(), is_reduction_op)) return;
  explain_obstacles(rewriter, [](const Node& node) { return is_reduction_op(*node.def); });
  const auto reduces = [](const Node* node) {
    return fusability(*node).role == FusionRole::kReduction;
  };
  const IndexingHeads heads(rewriter, context);
  for_each_region(rewriter, context, true, [&](Region region) {
    if (!std::ranges::any_of(region, reduces)) return;
    if (context.device == "cpu" && is_pooled_epilogue(rewriter, region))
      return rewriter.decline(*region.back(), "its input is stored anyway, and is an epilogue");
    fuse_region(rewriter, heads.added_to(std::move(region)));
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

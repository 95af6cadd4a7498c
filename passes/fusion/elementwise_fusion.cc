#include <headrace/fusion.h>

#include "passes/builtin_passes.h"

namespace headrace {
namespace {

void fuse_elementwise(Rewriter& rewriter, const PassContext& context) {
  explain_obstacles(rewriter, [](const Node& node) { return node.has(kElementwise); });
  const IndexingHeads heads(rewriter, context);
  for_each_region(rewriter, context, false,
                  [&](Region region) { fuse_region(rewriter, heads.added_to(std::move(region))); });
}

}  // namespace

Pass elementwise_fusion_pass() {
  return {"elementwise_fusion",
          "Turns each connected region of elementwise ops into one loop.",
          fuse_elementwise,
          {kMaxNodesOption}};
}

}  // namespace headrace

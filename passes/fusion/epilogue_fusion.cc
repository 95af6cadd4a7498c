#include <algorithm>

#include <headrace/analysis.h>
#include <headrace/fusion.h>

#include "passes/builtin_passes.h"

namespace headrace {
namespace {

void fuse_epilogue(Rewriter& rewriter, Region region) {
  const std::vector<const Node*> products = leaders_of(rewriter, region, FusionRole::kProduct);
  for (const Node* node : region) {
    for (const Value& input : node->inputs) {
      const Node& product = *input.node;
      if (role_in(rewriter.module(), product) != FusionRole::kProduct) continue;
      if (std::ranges::count(products, &product) == 0) {
        rewriter.decline(product, "its result is also needed outside of its epilogue");
      } else if (&product != products.back()) {
        rewriter.decline(product, "another product leads its epilogue");
      }
    }
  }
  if (products.empty()) return;
  // The product is computed in the memory of the region's last value.
  if (region.back()->outputs.back().dtype != products.back()->outputs[0].dtype) {
    return rewriter.decline(*products.back(), "its epilogue ends in another dtype");
  }
  region.insert(region.begin(), products.back());
  fuse_region(rewriter, std::move(region));
}

void fuse_epilogues(Rewriter& rewriter, const PassContext& context) {
  const auto multiplies = [](const OpDef& def) { return def.fusion_role == FusionRole::kProduct; };
  if (!has_op_that(rewriter.graph(), multiplies)) return;
  explain_obstacles(rewriter, is_product);
  for_each_region(rewriter, context, false,
                  [&](Region region) { fuse_epilogue(rewriter, std::move(region)); });
}

}  // namespace

Pass epilogue_fusion_pass() {
  return {"epilogue_fusion",
          "Applies a bias, an activation or other elementwise work to a product's or convolution's "
          "output "
          "while it is in cache.",
          fuse_epilogues,
          {kMaxNodesOption}};
}

}  // namespace headrace

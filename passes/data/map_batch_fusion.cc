#include <headrace/analysis.h>
#include <headrace/matching.h>
#include <headrace/stages.h>

#include "passes/builtin_passes.h"
#include "passes/support/stage_function.h"

namespace headrace {
namespace {

void fuse_map_batch(Rewriter& rewriter, const Node& batch) {
  const Node* map = sole_input_stage(rewriter, batch);
  if (!map) return;
  if (is_parallel_map(*map)) return rewriter.decline(batch, "its map would lose its threads");
  if (!element_types(batch)) return rewriter.decline(batch, "it does not declare its elements");
  NodeSpec fused{kMapBatchOp, map->inputs, element_attrs(batch)};
  fused.attrs.emplace("f", map->attr<FunctionRef>("f"));
  if (preserves_cardinality(*map)) fused.attrs.emplace(kPreserveCardinalityAttr, true);
  fused.inputs.push_back(batch.inputs[1]);
  fused.inputs.push_back(batch.inputs.size() > 2 ? batch.inputs[2]
                                                 : rewriter.constant(Tensor::scalar(false)));
  rewriter.replace(batch, rewriter.add(std::move(fused)));
}

void fuse_maps_and_batches(Rewriter& rewriter, const PassContext& /*context*/) {
  if (!has_callers(rewriter.graph())) return;
  rewriter.for_each_node([&](const Node& node) {
    if (is_any_of(node, {"BatchDataset", "BatchDatasetV2"}) && is_map(*node.inputs[0].node))
      fuse_map_batch(rewriter, node);
  });
}

}  // namespace

Pass map_batch_fusion_pass() {
  return {"map_batch_fusion",
          "Has a dataset map write its results straight into the batch after it.",
          fuse_maps_and_batches};
}

}  // namespace headrace

#include <headrace/analysis.h>

#include "passes/builtin_passes.h"
#include "passes/data/idle_stages.h"

namespace headrace {
namespace {

void remove_idle_stages(Rewriter& rewriter, const PassContext& /*context*/) {
  if (!may_have_op(rewriter.graph(), {"MapDataset", "ParallelMapDataset", "ParallelMapDatasetV2",
                                      "FilterDataset", "SkipDataset", "PrefetchDataset",
                                      "TakeDataset", "RepeatDataset", "ShardDataset"}))
    return;
  rewriter.for_each_node([&](const Node& node) {
    if (is_idle_stage(rewriter.module(), node)) rewriter.replace(node, node.inputs[0]);
  });
}

}  // namespace

Pass noop_elimination_pass() {
  return {"noop_elimination",
          "Removes dataset stages that change nothing, such as take(-1) or an identity map.",
          remove_idle_stages};
}

}  // namespace headrace

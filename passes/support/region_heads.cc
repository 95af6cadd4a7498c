#include "passes/support/region_heads.h"

#include <algorithm>

#include <headrace/analysis.h>

#include "ops/fusion/indexing.h"

namespace headrace {
namespace {

/// The function of a dataset's stage runs on the CPU, whatever the session's device.
bool may_serve_a_dataset(const Rewriter& rewriter) {
  const Module& module = rewriter.module();
  const auto has_dataset = [](const Graph& graph) {
    return has_op_that(
        graph, [](const OpDef& def) { return def.name.find("Dataset") != std::string::npos; });
  };
  return &rewriter.graph() != &module.graph &&
         (has_dataset(module.graph) ||
          std::ranges::any_of(module.functions,
                              [&](const auto& entry) { return has_dataset(entry.second.body); }));
}

bool has_indexing_op(const Graph& graph) {
  return has_op_that(graph, [](const OpDef& def) { return find_indexing_op(def.name) != nullptr; });
}

}  // namespace

IndexingHeads::IndexingHeads(const Rewriter& rewriter, const PassContext& context)
    : rewriter_(rewriter),
      is_for_gpu_(context.device != "cpu" && has_indexing_op(rewriter.graph()) &&
                  !may_serve_a_dataset(rewriter)) {}

Region IndexingHeads::added_to(Region region) const {
  if (!is_for_gpu_) return region;
  const std::vector<const Node*> heads = leaders_that(rewriter_, region, is_indexing_head);
  region.insert(region.begin(), heads.begin(), heads.end());
  return region;
}

}  // namespace headrace

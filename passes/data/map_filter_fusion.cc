#include <fmt/format.h>

#include <headrace/analysis.h>
#include <headrace/stages.h>

#include "passes/builtin_passes.h"
#include "passes/support/stage_function.h"

namespace headrace {
namespace {

/// The new element, and whether to keep it.
Values map_then_test(StageFunction& joined, const StageCall& map, const StageCall& predicate,
                     const std::vector<Type>& declared) {
  Values element = joined.with_types(joined.call(map, joined.element_of(map)), declared);
  element.push_back(joined.all_of(joined.call(predicate, element)));
  return element;
}

void fuse_map_filter(Rewriter& rewriter, const Node& filter) {
  const Node* map = sole_input_stage(rewriter, filter);
  if (!map) return;
  if (is_parallel_map(*map)) return rewriter.decline(filter, "its map would lose its threads");
  const std::vector<StageCall> predicates = predicates_of(filter);
  const auto declared = element_types(filter);
  if (predicates.size() != 1) return rewriter.decline(filter, "its predicates guard one another");
  if (!declared) return rewriter.decline(filter, "it does not declare its elements");
  const StageCall mapping = stage_call(*map).value();
  if (!is_pure_or_decline(rewriter, filter, mapping.function) ||
      !is_pure_or_decline(rewriter, filter, predicates[0].function) ||
      !rewriter.may_rewrite(filter)) {
    return;
  }
  StageFunction joined(rewriter.module());
  Values results;
  try {
    results = map_then_test(joined, mapping, predicates[0], *declared);
  } catch (const Error& error) {
    return rewriter.decline(filter, fmt::format("its function must fail: {}", error.what()));
  }
  const StageCall call = std::move(joined).finish(rewriter, "map_and_filter", results);
  rewriter.replace(filter, rewriter.add(stage_spec(kMapFilterOp, map->inputs[0], call, *declared)));
}

void fuse_maps_and_filters(Rewriter& rewriter, const PassContext& /*context*/) {
  if (!has_callers(rewriter.graph())) return;
  rewriter.for_each_node([&](const Node& node) {
    if (is_filter(node) && is_map(*node.inputs[0].node)) fuse_map_filter(rewriter, node);
  });
}

}  // namespace

Pass map_filter_fusion_pass() {
  Pass pass{"map_filter_fusion",
            "Turns a dataset map and the filter after it into one stage with a single function.",
            fuse_maps_and_filters};
  pass.growth = Growth::kCopiesFunctions;
  return pass;
}

}  // namespace headrace

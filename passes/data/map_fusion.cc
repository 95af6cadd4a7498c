#include <fmt/format.h>

#include <headrace/analysis.h>
#include <headrace/stages.h>

#include "passes/builtin_passes.h"
#include "passes/support/stage_function.h"

namespace headrace {
namespace {

bool may_join_maps(Rewriter& rewriter, const Node& second) {
  return is_map(second) && is_map(*second.inputs[0].node) && sole_input_stage(rewriter, second) &&
         is_pure_or_decline(rewriter, second, stage_call(*second.inputs[0].node)->function) &&
         is_pure_or_decline(rewriter, second, stage_call(second)->function);
}

void join_maps(Rewriter& rewriter, const Node& first, const Node& second) {
  if (is_parallel_map(first) && !may_drop_threads(second))
    return rewriter.decline(second, "its num_parallel_calls may be invalid");
  const StageCall inner = stage_call(first).value();

  StageFunction joined(rewriter.module());
  Values results;
  try {
    const Values element = joined.element_of(inner);
    results = joined.call(stage_call(second).value(), joined.call(inner, element));
  } catch (const Error& error) {
    return rewriter.decline(second, fmt::format("its function must fail: {}", error.what()));
  }
  // If either asked for threads, both get them.
  NodeSpec spec = with_call(is_parallel_map(first) ? first : second, first.inputs[0],
                            std::move(joined).finish(rewriter, "fused_map", results));
  std::erase_if(spec.attrs, [](const auto& attr) { return attr.first.starts_with("output_"); });
  spec.attrs.merge(element_attrs(second));
  rewriter.replace(second, rewriter.add(std::move(spec)));
}

void fuse_maps(Rewriter& rewriter, const PassContext& /*context*/) {
  if (!has_callers(rewriter.graph())) return;
  rewriter.for_each_node([&](const Node& node) {
    if (may_join_maps(rewriter, node) && rewriter.may_rewrite(node))
      join_maps(rewriter, *node.inputs[0].node, node);
  });
}

}  // namespace

Pass map_fusion_pass() {
  Pass pass{"map_fusion", "Turns two dataset maps into one that calls a single function.",
            fuse_maps};
  pass.growth = Growth::kCopiesFunctions;
  return pass;
}

}  // namespace headrace

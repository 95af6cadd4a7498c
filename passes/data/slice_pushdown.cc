#include <fmt/format.h>

#include <headrace/analysis.h>
#include <headrace/matching.h>
#include <headrace/stages.h>

#include "passes/builtin_passes.h"
#include "passes/data/pushdown.h"
#include "passes/support/stage_function.h"

namespace headrace {
namespace {

/// An error does not count as an element, so a map that may fail decides which ones are left.
const Node* first_that_may_fail(const Module& module, const FunctionRef& function) {
  for (const Node* node : module.function(function.name).body.nodes()) {
    if (node->may_fail() && !node->has(kBoundary)) return node;
  }
  return nullptr;
}

void push_slice(Rewriter& rewriter, const Node& slice, const Node& map) {
  const FunctionRef function = stage_call(map)->function;
  if (!is_pure_or_decline(rewriter, slice, function)) return;
  if (const Node* risk = first_that_may_fail(rewriter.module(), function))
    return rewriter.decline(slice, fmt::format("the map may fail at '{}'", risk->name));
  if (!rewriter.may_rewrite(slice)) return;
  std::vector<Value> inputs = map.inputs;
  inputs[0] = rewriter.add(on_input(slice, map.inputs[0])).output();
  rewriter.replace(slice, rewriter.add(map.op, inputs, map.attrs));
}

void push_slices(Rewriter& rewriter, const PassContext& /*context*/) {
  move_before_maps(rewriter, {"TakeDataset", "SkipDataset"});
}

}  // namespace

void move_before_maps(Rewriter& rewriter, std::initializer_list<std::string_view> ops) {
  if (!may_have_op(rewriter.graph(), ops)) return;
  rewriter.for_each_node([&](const Node& node) {
    if (is_any_of(node, ops) && is_map(*node.inputs[0].node) && sole_input_stage(rewriter, node))
      push_slice(rewriter, node, *node.inputs[0].node);
  });
}

Pass slice_pushdown_pass() {
  return {"slice_pushdown", "Moves a take or a skip before a map, which then has less to do.",
          push_slices};
}

}  // namespace headrace

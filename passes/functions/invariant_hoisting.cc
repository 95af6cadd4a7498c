#include <fmt/format.h>

#include <headrace/analysis.h>

#include "passes/builtin_passes.h"
#include "passes/support/hoister.h"

namespace headrace {
namespace {

void hoist_from_stage(Rewriter& rewriter, const PassContext& context, const Node& stage) {
  const std::optional<StageCall> call = stage_call(stage);
  if (!call || call->captures.empty() || stage.op == kVectorizedOp) return;
  StageFunction rest(rewriter.module());
  Values arguments = rest.element_of(*call);
  for (const Value& outer : call->captures) arguments.push_back(rest.capture(outer));
  Hoister hoister(rewriter, context, stage, rest);
  const Values results = hoister.call(call->function, arguments);
  if (!hoister.has_hoisted() || !rewriter.may_rewrite(stage)) return;
  const StageCall shorter = std::move(rest).finish(rewriter, call->function.name, results);
  rewriter.replace(stage, rewriter.add(with_call(stage, stage.inputs[0], shorter)));
}

void hoist_invariants(Rewriter& rewriter, const PassContext& context) {
  if (!has_callers(rewriter.graph())) return;
  rewriter.for_each_node([&](const Node& node) {
    if (called_functions(node).empty() || !rewriter.may_rewrite(node)) return;
    try {
      call_kind(node) == CallKind::kLoop ? hoist_from_loop(rewriter, context, node)
                                         : hoist_from_stage(rewriter, context, node);
    } catch (const Error& error) {
      // The error belongs to a run that calls the function.
      rewriter.decline(node, fmt::format("its function must fail: {}", error.what()));
    }
  });
}

}  // namespace

Pass invariant_hoisting_pass() {
  Pass pass{
      "invariant_hoisting",
      "Moves invariant work out of loop bodies and dataset functions, and constants into loops.",
      hoist_invariants};
  pass.growth = Growth::kCopiesFunctions;
  return pass;
}

}  // namespace headrace

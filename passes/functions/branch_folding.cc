#include <algorithm>

#include <fmt/core.h>

#include <headrace/analysis.h>
#include <headrace/matching.h>

#include "passes/builtin_passes.h"
#include "passes/support/op_details.h"
#include "passes/support/stage_function.h"

namespace headrace {
namespace {

bool is_if(const Node& node) { return is_any_of(node, {"If", "StatelessIf"}); }

void call_chosen_branch(Rewriter& rewriter, const Node& node, const Tensor& choice) {
  const Node& call =
      rewriter.add({"StatefulPartitionedCall",
                    {node.inputs.begin() + 1, node.inputs.end()},
                    {{"f", branch_chosen_by(choice, node)}, {"Tout", node.attrs.at("Tout")}},
                    node.name + "/taken"});
  if (call.outputs.empty()) {
    rewriter.replace(node, call);
    return;
  }
  Values outputs = outputs_of(call);
  for (Value& output : outputs) {
    const Shape& declared = node.outputs[output.port].shape;
    if (declared.has_rank()) output = rewriter.add("EnsureShape", {output}, {{"shape", declared}});
  }
  rewriter.replace(node, outputs);
}

/// Inside a branch, weights and axes can then be folded and fused as they would be outside.
void move_constants_inside(Rewriter& rewriter, const Node& node) {
  const Values operands(node.inputs.begin() + 1, node.inputs.end());
  if (std::ranges::none_of(operands, &Value::constant) || !rewriter.may_rewrite(node)) return;
  NodeSpec spec{node.op, {node.inputs[0]}, node.attrs};
  std::ranges::remove_copy_if(operands, std::back_inserter(spec.inputs), &Value::constant);
  const std::vector<FunctionRef> branches = branches_of(node);
  std::vector<Function> functions;
  for (const FunctionRef& branch : branches) {
    StageFunction function(rewriter.module());
    Values arguments;
    for (const Value& operand : operands) {
      arguments.push_back(operand.constant() ? function.constant(*operand.constant())
                                             : function.argument({operand.dtype()}));
    }
    const Values results = function.call(branch, arguments);
    functions.push_back(std::move(function).finish(results));
  }
  Attr::List added;
  for (std::size_t i = 0; i < branches.size(); ++i)
    added.emplace_back(rewriter.add_function(branches[i].name, std::move(functions[i])));
  std::erase_if(spec.attrs, [](const auto& attr) {
    return attr.first == "Tin" || attr.first.starts_with('_');  // hints that count the old inputs
  });
  if (is_if(node)) {
    spec.attrs.at("then_branch") = added[0];
    spec.attrs.at("else_branch") = added[1];
  } else {
    spec.attrs.at("branches") = added;
  }
  rewriter.replace(node, rewriter.add(std::move(spec)));
}

void fold_branches(Rewriter& rewriter, const PassContext& /*context*/) {
  if (!has_callers(rewriter.graph())) return;
  rewriter.for_each_node([&](const Node& node) {
    if (call_kind(node) != CallKind::kConditional) return;
    const Tensor* choice = node.inputs[0].constant();
    try {
      choice ? call_chosen_branch(rewriter, node, *choice) : move_constants_inside(rewriter, node);
    } catch (const Error& error) {
      // The error belongs to a run that takes the branch.
      rewriter.decline(node, fmt::format("a branch must fail: {}", error.what()));
    }
  });
}

}  // namespace

Pass branch_folding_pass() {
  Pass pass{"branch_folding",
            "Turns an If or Case with a constant choice into a call, and gives branches their "
            "constant inputs.",
            fold_branches};
  pass.growth = Growth::kCopiesFunctions;
  return pass;
}

}  // namespace headrace

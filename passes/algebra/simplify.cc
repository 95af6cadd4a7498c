#include "passes/algebra/simplify.h"

#include <algorithm>

#include <headrace/analysis.h>
#include <headrace/dtype_sets.h>
#include <headrace/rule.h>

#include "passes/builtin_passes.h"
#include "passes/support/sensitivities.h"

namespace headrace {
namespace {

bool is_opaque(const Value& value) { return value.node->has(kUnknownOp) || value.type().is_ref; }

/// A Switch, for one, gives its edges a meaning that we do not know.
Match checked_for_opaque_values(Match match) {
  const auto* value = std::get_if<Value>(&match);
  if (value && is_opaque(*value)) return Decline{"it is next to an unknown op"};
  return match;
}

/// Says why two rewrites that one might expect are not among the rules.
Match explain_omissions(const Node& node, Simplifier& simplifier) {
  if (!simplifier.rewriter.is_explaining()) return {};
  if (node.op == "Reciprocal" && node.inputs[0].node->op == node.op)
    return Decline{"each reciprocal rounds"};
  const auto is_zero = [](const Value& factor) { return uniform_value(factor) == 0; };
  if (node.op == "Mul" && !contains(kInts, node.outputs[0].dtype) &&
      std::ranges::any_of(node.inputs, is_zero))
    return Decline{"a product with zero may be -0 or NaN"};
  return {};
}

void simplify_node(const Node& node, Simplifier& simplifier, const PassContext& context) {
  if (node.has(kStateful) || node.inputs.empty() || node.outputs.size() != 1 ||
      std::ranges::any_of(node.inputs, is_opaque) || !simplifier.has_kernel(node))
    return;
  static const RuleSet& rules = *simplify_rules();
  bool is_rewritten = false;
  // A rewrite that cannot be typed is of a node that is bound to fail, which is left to the run.
  succeeds([&] { is_rewritten = rules.apply(simplifier.rewriter, context, node); });
  if (is_rewritten || context.options.contains(kOnlyRuleOption)) return;
  for (const auto family : {simplify_select, simplify_casts, simplify_layout, simplify_shapes,
                            simplify_tokens, explain_omissions}) {
    const auto rule = [&] { return checked_for_opaque_values(family(node, simplifier)); };
    if (apply_rule(simplifier.rewriter, node, std::cref(rule))) return;
  }
}

void simplify_graph(Rewriter& rewriter, const PassContext& context) {
  Simplifier simplifier(rewriter, context);
  rewriter.for_each_node([&](const Node& node) {
    if (node.has(kElementwise) && context.sensitivities->shows_nan_bits(rewriter.graph(), node))
      return rewriter.decline(node, kShowsNanBitsReason);
    simplify_node(node, simplifier, context);
  });
}

}  // namespace

bool Simplifier::has_kernel(const Node& node) {
  if (!node.has(kElementwise) && !is_any_of(node, {"Select", "AddN"})) return true;
  if (node.inputs.empty() || node.outputs.size() != 1) return false;
  if (node.op == "Cast" && node.attr<bool>("Truncate")) return false;
  const auto [entry, is_new] =
      kernels_.try_emplace({node.def, node.inputs.back().dtype(), node.outputs[0].dtype});
  if (!is_new) return entry->second;
  return entry->second = succeeds([&] {
           std::vector<Tensor> empty_inputs;
           empty_inputs.reserve(node.inputs.size());
           for (const Value& input : node.inputs)
             empty_inputs.emplace_back(input.dtype(), Shape{0});
           context_.evaluate(node, empty_inputs);
         });
}

Value Simplifier::shape_source(const Value& value) {
  const Value source = facts_of(*value.node).shape_source;
  return source.node ? source : value;
}

const Simplifier::Facts& Simplifier::facts_of(const Node& node) {
  if (const auto known = facts_.find(&node); known != facts_.end()) return known->second;
  // Producers go first, so that no question recurses.
  for (std::vector<std::pair<const Node*, bool>> pending = {{&node, false}}; !pending.empty();) {
    const auto [next, has_waited] = pending.back();
    pending.pop_back();
    if (facts_.contains(next)) continue;
    if (has_waited) {
      facts_.emplace(next, work_out_facts(*next));
      continue;
    }
    pending.emplace_back(next, true);
    for (const Node* before : predecessors_of(rewriter.graph(), *next))
      pending.emplace_back(before, false);
  }
  return facts_.at(&node);
}

Simplifier::Facts Simplifier::work_out_facts(const Node& node) {
  const bool is_graph_input = node.has(kBoundary) && node.inputs.empty();
  Facts facts{is_graph_input || (!node.has(kStateful) && cannot_fail(node))};
  const std::vector<const Node*> predecessors = predecessors_of(rewriter.graph(), node);
  for (const Node* before : predecessors) facts.is_droppable &= is_droppable(*before);
  if (predecessors.size() == node.inputs.size()) facts.shape_source = inherited_shape_source(node);
  return facts;
}

Value Simplifier::inherited_shape_source(const Node& node) {
  if (!node.has(kElementwise) || node.has(kStateful) || !cannot_fail(node)) return {};
  for (const Value& input : node.inputs) {
    const auto adds_nothing = [&](const Value& other) {
      return other == input ||
             (broadcasts_into(other.shape(), input.shape()) && is_droppable(*other.node));
    };
    if (!is_opaque(input) && std::ranges::all_of(node.inputs, adds_nothing))
      return shape_source(input);
  }
  return {};
}

Pass simplify_pass() {
  Pass pass{"simplify",
            "Makes the algebraic, shape, reshape and transpose rewrites that change no bit.",
            simplify_graph};
  pass.growth = Growth::kComputesConstants;
  pass.rules = simplify_rules();
  return pass;
}

}  // namespace headrace

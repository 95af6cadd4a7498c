#include <algorithm>
#include <ranges>

#include <headrace/analysis.h>
#include <headrace/matching.h>
#include <headrace/stages.h>

#include "passes/builtin_passes.h"
#include "passes/support/stage_function.h"

namespace headrace {
namespace {

using Predicates = std::vector<StageCall>;

/// One function that has the results of several predicates, in their order.
class MergedBody {
 public:
  MergedBody(const Module& module, const Node& filter) : function_(module) {
    const auto declared = element_types(filter);
    if (!declared) refuse("the filter does not declare its elements");
    for (const Type& type : *declared) element_.push_back(function_.argument(type));
  }

  /// Throws if the predicate does not fit the element.
  void append(const StageCall& predicate) {
    const Values verdicts = function_.call(predicate, element_);
    if (verdicts.empty()) refuse("the predicate returns nothing");
    results_.insert(results_.end(), verdicts.begin(), verdicts.end());
  }

  /// Whether running this on an element that an earlier predicate rejected would go unnoticed.
  bool is_harmless() const {
    const auto is_safe = [](const Node* node) {
      return !node->has(kStateful) && !node->may_fail();
    };
    const auto is_verdict = [](const Value& value) {
      return value.type() == Type{DType::kBool, Shape()};
    };
    return std::ranges::all_of(function_.body().nodes(), is_safe) &&
           std::ranges::all_of(results_, is_verdict);
  }

  StageCall finish(Rewriter& rewriter) && {
    return std::move(function_).finish(rewriter, "fused_predicate", results_);
  }

 private:
  StageFunction function_;
  Values element_;
  Values results_;
};

enum class Safety : std::uint8_t { kMustStayApart, kMayLead, kMayFollow };

Safety safety_of(const Module& module, const Node& filter, const StageCall& predicate) {
  try {
    MergedBody trial(module, filter);
    trial.append(predicate);
    return trial.is_harmless() ? Safety::kMayFollow : Safety::kMayLead;
  } catch (const Error&) {
    return Safety::kMustStayApart;  // its error belongs to the first element that reaches it
  }
}

/// Joins each predicate that is pure and cannot fail to the one before it.
Predicates merge_bodies(Rewriter& rewriter, const Node& filter, const Predicates& predicates) {
  std::vector<Safety> safety;
  for (const StageCall& predicate : predicates) {
    safety.push_back(safety_of(rewriter.module(), filter, predicate));
  }
  Predicates merged;
  for (std::size_t first = 0, end = 1; first < predicates.size(); first = end++) {
    while (safety[first] != Safety::kMustStayApart && end < safety.size() &&
           safety[end] == Safety::kMayFollow)
      ++end;
    if (end == first + 1) {
      merged.push_back(predicates[first]);
      continue;
    }
    MergedBody body(rewriter.module(), filter);
    for (std::size_t i = first; i < end; ++i) body.append(predicates[i]);
    merged.push_back(std::move(body).finish(rewriter));
  }
  return merged;
}

/// Why `filter` cannot absorb the filter that is its input, or null if it can.
const char* obstacle(const Graph& graph, const Node& filter) {
  const Node& input = *filter.inputs[0].node;
  const int uses = graph.use_count(input);
  if (uses > 1)
    return uses == 2 ? "its input has two consumers" : "its input has several consumers";
  return element_attrs(input) == element_attrs(filter) ? nullptr
                                                       : "its input declares other element types";
}

bool absorbs_input(const Graph& graph, const Node& node) {
  return is_filter(node) && is_filter(*node.inputs[0].node) && !obstacle(graph, node);
}

void fuse_chain(Rewriter& rewriter, const Node& last) {
  std::vector<const Node*> chain = {&last};
  while (absorbs_input(rewriter.graph(), *chain.back()))
    chain.push_back(chain.back()->inputs[0].node);
  const Value source = chain.back()->inputs[0];
  if (is_filter(*source.node))
    rewriter.decline(*chain.back(), obstacle(rewriter.graph(), *chain.back()));
  if (chain.size() == 1 || !rewriter.may_rewrite(last)) return;

  Predicates predicates;
  for (const Node* filter : std::views::reverse(chain)) {
    std::ranges::move(predicates_of(*filter), std::back_inserter(predicates));
  }
  NodeSpec fused{kFusedFilterOp, {source}};
  Attr::List functions;
  Attr::List capture_counts;
  for (const StageCall& predicate : merge_bodies(rewriter, last, predicates)) {
    functions.emplace_back(predicate.function);
    capture_counts.emplace_back(predicate.captures.size());
    fused.inputs.insert(fused.inputs.end(), predicate.captures.begin(), predicate.captures.end());
  }
  fused.attrs = element_attrs(last);
  fused.attrs.insert({{"predicates", functions}, {"capture_counts", capture_counts}});
  rewriter.replace(last, rewriter.add(std::move(fused)));
}

void fuse_filters(Rewriter& rewriter, const PassContext& /*context*/) {
  if (!has_callers(rewriter.graph())) return;
  rewriter.for_each_node([&](const Node& node) {
    if (!is_filter(node)) return;
    const std::vector<Use> uses = rewriter.graph().uses(node);
    const bool is_absorbed_later = uses.size() == 1 && uses[0].input == 0 &&
                                   absorbs_input(rewriter.graph(), *uses[0].consumer);
    if (!is_absorbed_later) fuse_chain(rewriter, node);
  });
}

}  // namespace

Pass filter_fusion_pass() {
  Pass pass{"filter_fusion",
            "Turns a chain of dataset filters into one that tries their predicates in order.",
            fuse_filters};
  pass.growth = Growth::kCopiesFunctions;
  return pass;
}

}  // namespace headrace

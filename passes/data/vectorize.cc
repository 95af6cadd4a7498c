#include <cmath>

#include <fmt/format.h>

#include <headrace/analysis.h>
#include <headrace/fusion_role.h>
#include <headrace/matching.h>
#include <headrace/stages.h>

#include "passes/builtin_passes.h"
#include "passes/data/block_function.h"
#include "passes/data/element_graph.h"
#include "passes/support/sensitivities.h"

namespace headrace {
namespace {

/// Why blocks would be no faster, or nothing.
std::string no_gain(const Node& stage, const BlockSurvey& block) {
  constexpr double kMostElementBytes = 32 << 10;  // a call's overhead is nothing beside this
  const bool is_all_lifted = block.per_element_nodes.empty();
  if (!is_all_lifted && (block.lifted_nodes == 0 || is_parallel_map(stage)))
    return fmt::format("{} has no batch rule", block.per_element_nodes[0]);
  if (std::isinf(block.widest_bytes))
    return is_parallel_map(stage) ? "its elements may be large, and it would lose its threads" : "";
  return block.widest_bytes > kMostElementBytes ? "its elements are large already" : "";
}

/// Images of any size cannot be stacked, so each use of their shape would decode them again.
bool has_unsized_images(const Graph& body) {
  const auto is_unsized = [](const Type& type) {
    return type.shape.rank() >= 3 && std::ranges::count(type.shape, kUnknownDim) >= 2;
  };
  return std::ranges::any_of(body.nodes(), [&](const Node* node) {
    return std::ranges::any_of(node->outputs, is_unsized);
  });
}

/// Whether the function computes a float whose bits can be seen. In a block, its place would
/// decide which instructions it meets.
bool computes_visible_nans(const Module& module, const PassContext& context,
                           const FunctionRef& function) {
  bool is_found = false;
  for_each_called_graph(module, module.function(function.name).body, false, [&](const Graph& body) {
    is_found = is_found || std::ranges::any_of(body.nodes(), [&](const Node* node) {
                 return fusability(*node).role != FusionRole::kNone &&
                        context.sensitivities->shows_nan_bits(body, *node);
               });
  });
  return is_found;
}

/// One of a stage's functions, ready to be vectorized. Throws with the reason if it should not be.
Function prepared(Rewriter& rewriter, const PassContext& context, const Node& stage,
                  const StageCall& call, std::span<const Type> element) {
  std::vector<Type> results = is_filter(stage) ? std::vector<Type>() : element_types(stage).value();
  if (!is_map(stage)) results.push_back({DType::kBool});
  Function source =
      element_graph(rewriter.module(), context, call, element, results, is_filter(stage));
  const BlockSurvey survey = survey_for_blocks(rewriter.module(), source.body, element.size());
  const std::string reason = no_gain(stage, survey);
  if (!reason.empty()) refuse(reason);
  if (!survey.per_element_nodes.empty() && has_unsized_images(source.body))
    refuse("its elements may be large");
  for (const std::string& node : survey.per_element_nodes)
    rewriter.decline(stage, fmt::format("{} has no batch rule, so it runs per element", node));
  return source;
}

const char* plain_op(const Node& stage) {
  if (is_map(stage)) return "MapDataset";
  return is_filter(stage) ? "FilterDataset" : kMapFilterOp;
}

/// Predicates that guard one another become a stage each, so that none sees a rejected element.
void vectorize_stage(Rewriter& rewriter, const PassContext& context, const Node& stage) {
  if (!may_drop_threads(stage))
    return rewriter.decline(stage, "its num_parallel_calls may be invalid");
  const auto declared = element_types(stage);
  const auto element = is_filter(stage) ? declared : element_types(*stage.inputs[0].node);
  if (!declared || !element) return rewriter.decline(stage, "its elements are not declared");
  const auto calls =
      is_filter(stage) ? predicates_of(stage) : std::vector{stage_call(stage).value()};
  std::vector<Function> sources;
  for (const StageCall& call : calls) {
    if (!is_pure_or_decline(rewriter, stage, call.function)) return;
    if (computes_visible_nans(rewriter.module(), context, call.function))
      return rewriter.decline(stage, kShowsNanBitsReason);
    try {
      sources.push_back(prepared(rewriter, context, stage, call, *element));
    } catch (const Error& error) {
      return rewriter.decline(stage, error.what());
    }
  }
  if (!rewriter.may_rewrite(stage)) return;
  Value dataset = stage.inputs[0];
  for (std::size_t i = 0; i < calls.size(); ++i) {
    NodeSpec spec = stage_spec(kVectorizedOp, dataset, calls[i], *declared);
    spec.attrs.emplace("stage", plain_op(stage));
    spec.attrs.emplace("block_f",
                       add_block_function(rewriter, calls[i].function.name + "_on_blocks",
                                          sources[i].body, element->size()));
    dataset = rewriter.add(std::move(spec)).output();
  }
  rewriter.replace(stage, dataset);
}

void vectorize(Rewriter& rewriter, const PassContext& context) {
  if (!has_callers(rewriter.graph())) return;
  rewriter.for_each_node([&](const Node& node) {
    if (node.has(kUnknownOp)) return;
    if (is_map(node) || is_filter(node) || node.op == kMapFilterOp)
      vectorize_stage(rewriter, context, node);
    if (node.op == kMapBatchOp) rewriter.decline(node, "it is already fused with its batch");
  });
}

}  // namespace

Pass vectorize_pass() {
  Pass pass{"vectorize",
            "Runs the pure functions of dataset maps and filters on blocks of elements.",
            vectorize};
  pass.growth = Growth::kCopiesFunctions;
  return pass;
}

}  // namespace headrace

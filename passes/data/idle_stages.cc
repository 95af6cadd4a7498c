#include "passes/data/idle_stages.h"

#include <algorithm>

#include <headrace/matching.h>
#include <headrace/stages.h>

#include "passes/support/stage_function.h"

namespace headrace {
namespace {

/// Whether the stage's function takes any element that its input declares, and only returns
/// values that `is_wanted` accepts.
bool only_returns(const Module& module, const Node& stage,
                  const std::function<bool(const Value&, std::size_t index)>& is_wanted,
                  std::size_t count) {
  const StageCall call = stage_call(stage).value();
  const Graph& body = module.function(call.function.name).body;
  auto given = element_types(*stage.inputs[0].node).value();
  for (const Value& capture : call.captures) given.push_back(capture.type());
  const auto takes = [](const Node* parameter, const Type& type) {
    const Type& formal = parameter->outputs[0];
    return formal.dtype == type.dtype && (!formal.shape.has_rank() || formal.shape == type.shape);
  };
  const auto is_idle = [](const Node* node) { return !node->has(kStateful) && !node->may_fail(); };
  const std::vector<const Node*> results = body.results();
  if (results.size() != count || !std::ranges::equal(body.arguments(), given, takes) ||
      !std::ranges::all_of(body.nodes(), is_idle)) {
    return false;
  }
  for (std::size_t i = 0; i < count; ++i) {
    if (!is_wanted(results[i]->inputs[0], i)) return false;
  }
  return true;
}

bool has_idle_function(const Module& module, const Node& stage) {
  const auto element = element_types(*stage.inputs[0].node);
  if (!element || element != element_types(stage)) return false;
  const auto is_own_argument = [](Value value, std::size_t index) {
    while (value.node->op == "Identity") value = value.node->inputs[0];
    return value.node->op == "_Arg" && value.node->attrs.at("index") == Attr(index);
  };
  const auto is_true = [](const Value& value, std::size_t /*index*/) {
    return value.constant() && *value.constant() == Tensor::scalar(true);
  };
  return stage.op != "FilterDataset" ? only_returns(module, stage, is_own_argument, element->size())
                                     : only_returns(module, stage, is_true, 1);
}

}  // namespace

bool is_idle_stage(const Module& module, const Node& stage) {
  const auto count = [&](int input) {
    return stage.inputs[input].shape().is_scalar() ? uniform_value(stage.inputs[input])
                                                   : std::nullopt;
  };
  if (is_map(stage) || stage.op == "FilterDataset")
    return may_drop_threads(stage) && has_idle_function(module, stage);
  if (stage.has(kUnknownOp)) return false;
  if (is_any_of(stage, {"SkipDataset", "PrefetchDataset"})) return count(1) == 0;
  if (stage.op == "TakeDataset") return count(1).value_or(0) < 0;
  if (stage.op == "RepeatDataset") return count(1) == 1;
  return stage.op == "ShardDataset" && count(1) == 1 && count(2) == 0;
}

}  // namespace headrace

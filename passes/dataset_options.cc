#include "passes/dataset_options.h"

#include <headrace/analysis.h>

#include "ops/data/dataset_attrs.h"

namespace headrace {
namespace {

using Choices = std::map<std::string, bool>;

Choices choices_of(const Node& node) {
  Choices choices;
  const auto read_input = [&](int input, bool is_on) {
    const Tensor* names = node.inputs[input].constant();
    if (!names) return;
    for (const std::string& name : names->values<std::string>()) choices[name] = is_on;
  };
  const auto read_attr = [&](const char* attr, bool is_on) {
    if (!node.attrs.contains(attr)) return;
    for (const std::string& name : node.list_attr<std::string>(attr)) choices[name] = is_on;
  };
  if (node.op == "OptimizeDatasetV2") {
    read_input(3, true);
    read_input(2, false);
  }
  if (node.op == "OptimizeDataset" || node.op == "OptimizeDatasetV2") read_input(1, true);
  if (node.op != "OptionsDataset") return choices;
  read_attr(kDisabledPassesAttr, false);
  read_attr(kEnabledPassesAttr, true);
  return choices;
}

/// The nodes that are joined to `start` by datasets, upstream or down.
std::set<const Node*> whole_pipeline(const Graph& graph, const Node& start) {
  std::set<const Node*> found = {&start};
  for (std::vector pending = {&start}; !pending.empty();) {
    const Node& node = *pending.back();
    pending.pop_back();
    const auto follow = [&](const Value& edge, const Node* other) {
      if (edge.dtype() == DType::kVariant && found.insert(other).second) pending.push_back(other);
    };
    for (const Value& input : node.inputs) follow(input, input.node);
    for (const Use& use : graph.uses(node)) {
      if (use.port != kControlPort) follow(node.output(use.port), use.consumer);
    }
  }
  return found;
}

}  // namespace

DatasetOptions::DatasetOptions(const Graph& graph) {
  if (!may_have_op(graph, {"OptimizeDataset", "OptimizeDatasetV2", "OptionsDataset"})) return;
  for (const Node* node : graph.nodes()) {
    const Choices choices = choices_of(*node);
    if (choices.empty()) continue;
    if (!pipelines_.contains(node)) {
      for (const Node* member : whole_pipeline(graph, *node)) pipelines_[member] = choices_.size();
      choices_.emplace_back();
    }
    for (const auto& [pass, is_on] : choices) choices_[pipelines_[node]][pass] = is_on;
  }
}

std::optional<bool> DatasetOptions::choice(const Node& node, const std::string& pass) const {
  const auto pipeline = pipelines_.find(&node);
  if (pipeline == pipelines_.end()) return std::nullopt;
  const auto found = choices_[pipeline->second].find(pass);
  return found == choices_[pipeline->second].end() ? std::nullopt : std::optional(found->second);
}

std::set<std::string> DatasetOptions::requested_passes() const {
  std::set<std::string> passes;
  for (const Choices& choices : choices_) {
    for (const auto& [pass, is_on] : choices) {
      if (is_on) passes.insert(pass);
    }
  }
  return passes;
}

}  // namespace headrace

#include "passes/rules/rule_filter.h"

#include <headrace/rule.h>

namespace headrace {

void RuleFilter::add_passes(const std::vector<Pipeline::Item>& items) {
  for (const Pipeline::Item& item : items) {
    add_passes(item.group);
    if (!item.pass || !item.pass->has_only_rules) continue;
    const auto [entry, is_new] = numbers_.try_emplace(item.pass, numbers_.size());
    if (!is_new) continue;
    for (const auto& rule : item.pass->rules->rules()) index_.add(rule->before[0], entry->second);
  }
}

bool RuleFilter::may_fire(const Pass& pass, const Module& module) {
  const auto number = numbers_.find(&pass);
  if (number == numbers_.end() || numbers_.size() == 1) return true;
  if (has_candidate_.empty()) {
    has_candidate_.resize(numbers_.size());
    const auto sweep = [&](const Graph& graph) {
      for (const Node* node : graph.nodes()) {
        for (const int found : index_.candidates(*node)) has_candidate_[found] = true;
      }
    };
    sweep(module.graph);
    for (const auto& entry : module.functions) sweep(entry.second.body);
  }
  return has_candidate_[number->second];
}

}  // namespace headrace

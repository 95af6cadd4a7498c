#pragma once

#include <map>
#include <vector>

#include "passes/pipeline.h"
#include "passes/rules/rule_index.h"

namespace headrace {

/// Finds in one sweep which of a pipeline's passes of rules can fire, to spare each a sweep of its
/// own.
class RuleFilter {
 public:
  explicit RuleFilter(const Pipeline& pipeline) { add_passes(pipeline.items); }

  bool may_fire(const Pass& pass, const Module& module);
  void note_change() { has_candidate_.clear(); }

 private:
  void add_passes(const std::vector<Pipeline::Item>& items);

  detail::RuleIndex index_;
  std::map<const Pass*, int> numbers_;
  std::vector<bool> has_candidate_;  // by number; empty if the module has changed
};

}  // namespace headrace

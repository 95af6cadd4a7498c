#pragma once

#include <functional>
#include <string>

#include <headrace/rule.h>

namespace headrace {

/// Tries each way in which a rule's first side lies on a graph.
class RuleMatcher {
 public:
  /// Returns why it refuses a match, or nothing if it takes it.
  using Taker = std::function<std::optional<std::string>(const Bindings&)>;

  RuleMatcher(const Rule& rule, const Graph& graph, bool explains)
      : rule_(rule), graph_(graph), explains_(explains) {}

  /// Returns whether a match with this node as its first result was taken.
  bool match_at(const Node& root, const Taker& take);

  /// Where the attempt that got furthest failed. Empty unless the matcher explains.
  const std::string& near_miss() const { return near_miss_; }

 private:
  using Next = std::function<bool()>;

  bool match_results(std::size_t index, const Taker& take);
  bool match_root(std::size_t index, const Node& root, const Taker& take);
  bool match_value(const Term& term, const Value& value, const Next& next);
  bool match_variable(const Term& term, const Value& value, const Next& next);
  bool match_node(const Term& term, const Node& node, const Next& next);
  bool match_operands(const Term& term, const Node& node, bool is_swapped, std::size_t index,
                      const Next& next);
  bool bind_attrs(const Term& term, const Node& node);
  bool commutes(const Node& node) const;
  std::vector<const Node*> possible_roots(const Term& term) const;
  const char* obstacle_to_rewrite() const;
  template <class Describe>
  bool miss(const Describe& describe);

  const Rule& rule_;
  const Graph& graph_;
  bool explains_;
  Bindings bindings_;
  int progress_ = 0;  // the terms that are matched now
  int best_progress_ = -1;
  int steps_left_ = 100'000;  // operand orders multiply, and a value may have any number of uses
  std::string near_miss_;
};

}  // namespace headrace

#pragma once

#include <map>
#include <string>
#include <vector>

#include <headrace/rule.h>

namespace headrace {

/// A trie of terms, by their ops and numbers in preorder. Looking up a node takes time in
/// proportion to the terms that nearly match it, and not to all of them.
class detail::RuleIndex {
 public:
  void add(const Term& term, int number);

  /// In rising order, the numbers of the terms that may match the node.
  std::vector<int> candidates(const Node& node) const;

 private:
  struct State {
    std::map<std::string, int, std::less<>> after_op;
    std::map<double, int> after_number;
    int after_any = 0;  // as the start follows no state, 0 stands for none
    std::vector<int> numbers;
  };

  int follow(int state, const Term& term, bool matches_any, int& symbols_left);
  int next_state(int& edge);
  void search(int state, std::vector<Value>& pending, std::vector<int>& found) const;

  std::vector<State> states_ = std::vector<State>(1);
};

}  // namespace headrace

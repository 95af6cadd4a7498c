#include "passes/rules/rule_index.h"

#include <algorithm>
#include <cmath>

#include <headrace/dtype_sets.h>
#include <headrace/matching.h>

#include "passes/rules/operands.h"

namespace headrace {
namespace {

/// With the number of operands, where the op leaves that open.
std::string symbol_of(std::string_view op, const OpDef& def, std::size_t count) {
  std::string symbol(canonical_op(op));
  return count == def.inputs.size() ? symbol : symbol + "/" + std::to_string(count);
}

}  // namespace

int detail::RuleIndex::next_state(int& edge) {
  if (edge == 0) edge = static_cast<int>(states_.size());
  const int state = edge;  // which the next line may move
  states_.resize(std::max<std::size_t>(states_.size(), state + 1));
  return state;
}

int detail::RuleIndex::follow(int state, const Term& term, bool matches_any, int& symbols_left) {
  const bool is_number = term.kind() == Term::Kind::kLiteral && term.value().rank() == 0;
  if (matches_any || --symbols_left < 0 || (term.kind() != Term::Kind::kOp && !is_number))
    return next_state(states_[state].after_any);
  if (is_number) {
    const double number = cast(term.value(), DType::kFloat64).item<double>();
    return next_state(std::isnan(number) ? states_[state].after_any
                                         : states_[state].after_number[number]);
  }
  const OpDef& def = def_of(term);
  const std::size_t count = term.operands().size();
  state = next_state(states_[state].after_op[symbol_of(term.name(), def, count)]);
  for (std::size_t i = 0; i < count; ++i) {
    // An axis has two spellings.
    state =
        follow(state, term.operands()[i], owner_of_axes(def, count, i).has_value(), symbols_left);
  }
  return state;
}

void detail::RuleIndex::add(const Term& term, int number) {
  int symbols_left = 32;  // a term that shares its parts can be far longer when written out
  const int state = follow(0, term, false, symbols_left);
  states_[state].numbers.push_back(number);
}

void detail::RuleIndex::search(int state, std::vector<Value>& pending,
                               std::vector<int>& found) const {
  const State& here = states_[state];
  if (pending.empty()) {
    found.insert(found.end(), here.numbers.begin(), here.numbers.end());
    return;
  }
  const Value value = pending.back();
  const Node& node = *value.node;
  pending.pop_back();
  if (here.after_any != 0) search(here.after_any, pending, found);
  if (const auto number = here.after_number.empty() ? std::nullopt : uniform_value(value);
      number && !std::isnan(*number)) {
    // The constant is the literal once that is rounded to its dtype.
    const double slack = std::isinf(*number)      ? 0
                         : is_half(value.dtype()) ? std::abs(*number) * 0x1p-6 + 0x1p-24
                                                  : std::abs(*number) * 0x1p-21 + 0x1p-149;
    for (auto edge = here.after_number.lower_bound(*number - slack);
         edge != here.after_number.end() && edge->first <= *number + slack; ++edge)
      search(edge->second, pending, found);
  }
  const auto edge = here.after_op.empty()
                        ? here.after_op.end()
                        : here.after_op.find(symbol_of(node.op, *node.def, node.inputs.size()));
  if (edge != here.after_op.end()) {
    pending.insert(pending.end(), node.inputs.rbegin(), node.inputs.rend());
    search(edge->second, pending, found);
    if (node.has(kCommutative) || is_any_of(node, {"Maximum", "Minimum"})) {
      std::swap(pending.end()[-1], pending.end()[-2]);
      search(edge->second, pending, found);
    }
    pending.resize(pending.size() - node.inputs.size());
  }
  pending.push_back(value);
}

std::vector<int> detail::RuleIndex::candidates(const Node& node) const {
  std::vector<int> found;
  if (node.outputs.empty() || node.inputs.empty()) return found;
  std::vector<Value> pending = {node.output()};
  search(0, pending, found);
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

}  // namespace headrace

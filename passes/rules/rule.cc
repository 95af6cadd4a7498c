#include <algorithm>
#include <cctype>
#include <set>

#include <fmt/format.h>

#include <headrace/matching.h>
#include <headrace/rule.h>

#include "passes/rules/operands.h"
#include "passes/rules/rule_index.h"
#include "passes/rules/rule_matcher.h"

namespace headrace {
namespace {

struct TermNames {
  explicit TermNames(const std::vector<Term>& terms) {
    for (const Term& term : terms) add(term);
  }
  void add(const Term& term) {
    if (term.kind() == Term::Kind::kVariable) variables.insert(term.name());
    if (term.kind() != Term::Kind::kOp || !seen.insert(term.identity()).second) return;
    ops.push_back(term.name());
    for (const auto& entry : term.attr_variables()) attr_variables.insert(entry.second);
    for (const Term& operand : term.operands()) add(operand);
  }

  std::set<std::string> variables;
  std::set<std::string> attr_variables;
  std::vector<std::string> ops;
  std::set<const void*> seen;
};

void check_first_side(const std::vector<Term>& before) {
  if (before.empty()) refuse("it has nothing to match");
  std::set<std::string> bound;
  for (const Term& term : before) {
    if (term.kind() != Term::Kind::kOp) refuse("what it matches must be an op");
    const std::set<std::string> own = TermNames({term}).variables;
    const auto is_bound = [&](const std::string& name) { return bound.contains(name); };
    if (&term != &before[0] && std::ranges::none_of(own, is_bound))
      refuse("each of its results must share a variable with an earlier one");
    bound.insert(own.begin(), own.end());
  }
}

void check_rule(const Rule& rule) {
  const auto is_letter = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
  };
  if (rule.name.empty() || !std::ranges::all_of(rule.name, is_letter))
    refuse("its name must be made of letters, digits and underscores");
  check_first_side(rule.before);
  if (rule.build) return;
  if (rule.after.size() != rule.before.size())
    refuse(fmt::format("it has {} results before, and {} after", rule.before.size(),
                       rule.after.size()));
  const TermNames bound(rule.before);
  const TermNames used(rule.after);
  for (const auto names : {&TermNames::variables, &TermNames::attr_variables}) {
    for (const std::string& name : used.*names) {
      if (!(bound.*names).contains(name))
        refuse(fmt::format("'{}' is not in what it matches", name));
    }
  }
}

/// Returns why not, or nothing once the rewrite is made or vetoed.
std::optional<std::string> rewrite_match(Rewriter& rewriter, const Rule& rule,
                                         const Bindings& bindings) {
  const auto unmet = [&] {
    return rule.reason.empty() ? "its condition does not hold" : rule.reason;
  };
  if (rule.where && !rule.where(bindings)) return unmet();
  const Match match =
      rule.build ? rule.build(bindings, rewriter) : bindings.build(rewriter, rule.after);
  if (const auto* value = std::get_if<Value>(&match)) {
    rewriter.replace_each(bindings.roots, {value, 1}, rule.name);
  } else if (const auto* values = std::get_if<std::vector<Value>>(&match)) {
    rewriter.replace_each(bindings.roots, *values, rule.name);
  } else {
    const auto* decline = std::get_if<Decline>(&match);
    return decline ? decline->reason : unmet();
  }
  return std::nullopt;
}

}  // namespace

bool is_turned_on(const Rule& rule, const Attrs& options) {
  if (options.empty()) return true;
  const auto only = options.find(kOnlyRuleOption);
  return (only == options.end() || only->second == Attr(rule.name)) &&
         !options.contains(kRuleOffPrefix + rule.name);
}

std::shared_ptr<const Rule> RuleSet::checked(Rule rule) {
  try {
    check_rule(rule);
  } catch (Error& error) {
    error.add_context(fmt::format("rule '{}'", rule.name));
    throw;
  }
  return std::make_shared<const Rule>(std::move(rule));
}

RuleSet::RuleSet(Rules rules) : rules_(std::move(rules)) {}

RuleSet::RuleSet(const std::vector<Rule>& rules) {
  for (const Rule& rule : rules) rules_.push_back(checked(rule));
}

bool RuleSet::apply(Rewriter& rewriter, const PassContext& context, const Node& node) const {
  std::call_once(is_indexed_, [&] {
    const auto index = std::make_shared<detail::RuleIndex>();
    for (int i = 0; i < std::ssize(rules_); ++i) index->add(rules_[i]->before[0], i);
    index_ = index;
  });
  std::vector<int> candidates = index_->candidates(node);
  // Of a rule that is by itself, its author wants to know why it leaves each node of its op.
  if (rules_.size() == 1 && rewriter.is_explaining() &&
      canonical_op(node.op) == canonical_op(rules_[0]->before[0].name()))
    candidates = {0};
  for (const int number : candidates) {
    const Rule& rule = *rules_[number];
    if (!is_turned_on(rule, context.options)) continue;
    RuleMatcher matcher(rule, rewriter.graph(), rewriter.is_explaining());
    try {
      const auto take = [&](const Bindings& bindings) {
        return rewrite_match(rewriter, rule, bindings);
      };
      if (matcher.match_at(node, std::cref(take))) return true;
    } catch (Error& error) {
      error.add_context(fmt::format("rule '{}'", rule.name));
      throw;
    }
    if (!matcher.near_miss().empty())
      rewriter.decline(node, fmt::format("rule '{}': {}", rule.name, matcher.near_miss()));
  }
  return false;
}

Pass rule_pass(std::string name, std::shared_ptr<const RuleSet> rules) {
  Pass pass{.name = std::move(name), .rules = rules, .has_only_rules = true};
  pass.summary = fmt::format("Applies {} rules.", rules->rules().size());
  for (const auto& rule : rules->rules()) pass.is_exact &= rule->is_exact;
  if (rules->rules().size() == 1) {
    const std::vector<Term>& before = rules->rules()[0]->before;
    pass.summary = fmt::format("Rewrites {}.", to_string(before[0]));
    pass.ops = TermNames(before).ops;
  }
  pass.run = [rules = std::move(rules)](Rewriter& rewriter, const PassContext& context) {
    rewriter.for_each_node([&](const Node& node) { rules->apply(rewriter, context, node); });
  };
  return pass;
}

Pass rule_pass(const Rule& rule) {
  return rule_pass(rule.name, std::make_shared<RuleSet>(std::vector{rule}));
}

}  // namespace headrace

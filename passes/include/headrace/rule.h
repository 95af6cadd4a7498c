#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <headrace/pattern.h>
#include <headrace/term.h>

namespace headrace {

namespace detail {
class RuleIndex;
}

/// What a rule's first side has matched.
struct Bindings {
  const Value& operator[](const Term& variable) const { return values.at(variable.name()); }

  /// Adds the nodes of terms over these variables, and returns their values. A literal that is one
  /// of the terms gets the dtype of the node that it is to replace.
  std::vector<Value> build(Rewriter& rewriter, const std::vector<Term>& terms) const;

  std::map<std::string, Value> values;
  Attrs attrs;
  std::vector<Value> roots;                  // one for each term of the first side
  std::map<const void*, const Node*> nodes;  // by the identity of a term
  DType dtype = DType::kUnknown;             // that the outermost op computes in
};

/// `Rule{"factor", {a * b + a * c}, {a * (b + c)}}`. Operands of commutative ops match in either
/// order. Several terms are results that are replaced together, and must share a variable.
struct Rule {
  std::string name;
  std::vector<Term> before;
  std::vector<Term> after = {};
  std::vector<DType> dtypes = {};  // that the outermost op may compute in; any, if empty
  bool is_exact = true;
  /// If it is given and fails, the rule declines.
  std::function<bool(const Bindings&)> where = {};
  std::string reason = {};  // for `--explain`: what `where` or `dtypes` guards against
  /// In place of `after`, for a side that depends on shapes or on the values of constants.
  std::function<Match(const Bindings&, Rewriter&)> build = {};
  /// Whether to leave a match whose inner nodes have other uses, and so would still run.
  bool needs_sole_use = false;
  /// Sizes and values that `where` asks for, which `prove` might not try by itself.
  std::vector<double> examples = {};
};

/// Rules that are looked up by their shape, so that their number hardly counts.
class RuleSet {
 public:
  using Rules = std::vector<std::shared_ptr<const Rule>>;
  explicit RuleSet(Rules rules);
  /// Throws if a rule is malformed.
  explicit RuleSet(const std::vector<Rule>& rules);
  static std::shared_ptr<const Rule> checked(Rule rule);

  const Rules& rules() const { return rules_; }

  /// Makes the rewrite of the first rule that matches at `node` and is not turned off in the
  /// options. Returns whether there was one.
  bool apply(Rewriter& rewriter, const PassContext& context, const Node& node) const;

 private:
  Rules rules_;
  mutable std::once_flag is_indexed_;
  mutable std::shared_ptr<const detail::RuleIndex> index_;
};

/// How a pass is told of `pass.rule` and `-pass.rule` in a pipeline string.
inline constexpr const char* kOnlyRuleOption = ".only";
inline constexpr const char* kRuleOffPrefix = "-";
bool is_turned_on(const Rule& rule, const Attrs& options);

/// A pass that tries the rules once on each node, producers first. It is exact if they all are.
Pass rule_pass(std::string name, std::shared_ptr<const RuleSet> rules);
/// The same for one rule, under its name.
Pass rule_pass(const Rule& rule);

}  // namespace headrace

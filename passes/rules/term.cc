#include <algorithm>

#include <fmt/ranges.h>

#include <headrace/dtype_sets.h>
#include <headrace/matching.h>
#include <headrace/rule.h>

#include "passes/rules/operands.h"

namespace headrace {
namespace {

std::string literal_text(const Tensor& value) {
  const Tensor wide = cast(value, DType::kFloat64);
  if (value.rank() == 0) return fmt::format("{:g}", wide.item<double>());
  return fmt::format("[{:g}]", fmt::join(wide.values<double>(), ", "));
}

/// Adds each term once, however often it occurs.
class TermBuilder {
 public:
  TermBuilder(const Bindings& bindings, Rewriter& rewriter)
      : bindings_(bindings), rewriter_(rewriter), nodes_(bindings.nodes) {
    for (const Value& root : bindings.roots)
      std::erase_if(nodes_, [&](const auto& entry) { return entry.second == root.node; });
  }

  Value build(const Term& term) {
    if (term.kind() == Term::Kind::kVariable) return bindings_[term];
    if (const auto known = nodes_.find(term.identity()); known != nodes_.end())
      return known->second->output(term.port());
    const std::vector<Term>& operands = term.operands();
    NodeSpec spec{term.name(), std::vector<Value>(operands.size()), term.attrs()};
    std::vector<DType> dtypes(operands.size(), DType::kUnknown);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (operands[i].kind() == Term::Kind::kLiteral) continue;
      spec.inputs[i] = build(operands[i]);
      dtypes[i] = spec.inputs[i].dtype();
    }
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (!spec.inputs[i].node)
        spec.inputs[i] = rewriter_.constant(typed_literal(term, i, dtypes, bindings_.dtype));
    }
    for (const auto& [attr, variable] : term.attr_variables())
      spec.attrs.insert_or_assign(attr, bindings_.attrs.at(variable));
    const Node& node = rewriter_.add(std::move(spec));
    nodes_[term.identity()] = &node;
    return node.output(term.port());
  }

 private:
  const Bindings& bindings_;
  Rewriter& rewriter_;
  std::map<const void*, const Node*> nodes_;
};

}  // namespace

Term::Term(Data data) : data_(std::make_shared<const Data>(std::move(data))) {}

Term Term::variable(std::string name) { return Term(Data{Kind::kVariable, std::move(name)}); }

Term Term::literal(const Tensor& value) {
  if (!contains(kReals | kHalves | kBools, value.dtype()))
    refuse("a rule's literals are real numbers");
  return Term(Data{.kind = Kind::kLiteral, .value = value.owned()});
}

Term Term::op(std::string op, std::vector<Term> operands, Attrs attrs,
              AttrVariables attr_variables) {
  const Term term(Data{Kind::kOp,
                       std::move(op),
                       {},
                       std::move(operands),
                       std::move(attrs),
                       std::move(attr_variables)});
  const OpDef& def = def_of(term);
  if ((def.traits & kUnknownOp) != 0)
    throw Error(ErrorCode::kNotFound, fmt::format("no op is named '{}'", term.name()));
  if ((def.traits & (kStateful | kBoundary)) != 0 || def.inputs.empty())
    refuse(fmt::format("a rule is made of pure ops with inputs, which {} is not", term.name()));
  const bool repeats = std::ranges::any_of(def.inputs, &ArgDef::is_variadic);
  const std::size_t count = term.operands().size();
  if (repeats ? count < def.inputs.size() : count != def.inputs.size())
    refuse(fmt::format("{} takes {} inputs, but has {}", term.name(), def.inputs.size(), count));
  return term;
}

Term Term::operator[](int port) const {
  Term other = *this;
  other.port_ = port;
  return other;
}

std::string to_string(const Term& term) {
  if (term.kind() == Term::Kind::kVariable) return term.name();
  if (term.kind() == Term::Kind::kLiteral) return literal_text(term.value());
  std::vector<std::string> operands;
  for (const Term& operand : term.operands()) operands.push_back(to_string(operand));
  return fmt::format("{}({}){}", term.name(), fmt::join(operands, ", "),
                     term.port() > 0 ? fmt::format(":{}", term.port()) : "");
}

std::vector<Value> Bindings::build(Rewriter& rewriter, const std::vector<Term>& terms) const {
  if (terms.size() != roots.size())
    refuse(fmt::format("{} results cannot be replaced by {}", roots.size(), terms.size()));
  TermBuilder builder(*this, rewriter);
  std::vector<Value> results;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    results.push_back(terms[i].kind() == Term::Kind::kLiteral
                          ? rewriter.constant(cast(terms[i].value(), roots[i].dtype()))
                          : builder.build(terms[i]));
  }
  return results;
}

}  // namespace headrace

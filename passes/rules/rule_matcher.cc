#include "passes/rules/rule_matcher.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include <headrace/analysis.h>
#include <headrace/dtype_sets.h>
#include <headrace/matching.h>

#include "passes/rules/literals.h"
#include "passes/rules/operands.h"

namespace headrace {
namespace {

/// Exporters write one constant for each use.
bool is_same_value(const Value& a, const Value& b) {
  return a == b || (a.constant() && b.constant() && *a.constant() == *b.constant());
}

/// That of the first operand which is neither a condition nor an index, or else of its producer's.
DType computing_dtype(const Term& term, const Bindings& bindings) {
  const Node& node = *bindings.nodes.at(term.identity());
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const ArgDef& arg = arg_at(*node.def, node.inputs.size(), i);
    if (!arg.type_attr.empty() && !is_index_arg(arg)) return node.inputs[i].dtype();
  }
  const Term& first = term.operands()[0];
  return first.kind() == Term::Kind::kOp ? computing_dtype(first, bindings)
                                         : node.inputs[0].dtype();
}

/// ": SAME", for the kinds of attribute that are short.
std::string shown(const Attr& attr) {
  if (const auto* text = attr.get_if<std::string>()) return ": " + *text;
  if (const auto* flag = attr.get_if<bool>()) return fmt::format(": {}", *flag);
  if (const auto* whole = attr.get_if<std::int64_t>()) return fmt::format(": {}", *whole);
  return attr.get_if<float>() ? fmt::format(": {}", *attr.get_if<float>()) : "";
}

bool mentions(const Term& term, const std::string& variable) {
  if (term.kind() == Term::Kind::kVariable) return term.name() == variable;
  return std::ranges::any_of(term.operands(),
                             [&](const Term& part) { return mentions(part, variable); });
}

bool depends_on_any(const Graph& graph, const Node& start, const std::vector<const Node*>& roots) {
  std::set<const Node*> seen = {&start};
  for (std::vector pending = {&start}; !pending.empty();) {
    const Node* node = pending.back();
    pending.pop_back();
    if (std::ranges::count(roots, node) > 0) return true;
    for (const Node* before : predecessors_of(graph, *node)) {
      if (seen.insert(before).second) pending.push_back(before);
    }
  }
  return false;
}

}  // namespace

template <class Describe>
bool RuleMatcher::miss(const Describe& describe) {
  if (explains_ && progress_ > best_progress_) {
    best_progress_ = progress_;
    near_miss_ = describe();
  }
  return false;
}

bool RuleMatcher::match_at(const Node& root, const Taker& take) {
  return match_root(0, root, take);
}

bool RuleMatcher::match_root(std::size_t index, const Node& root, const Taker& take) {
  const Value result{&root, rule_.before[index].port()};
  if (result.port >= std::ssize(root.outputs) || std::ranges::count(bindings_.roots, result) > 0)
    return false;
  bindings_.roots.push_back(result);
  if (match_value(rule_.before[index], result, [&] { return match_results(index + 1, take); }))
    return true;
  bindings_.roots.pop_back();
  return false;
}

bool RuleMatcher::match_results(std::size_t index, const Taker& take) {
  if (index < rule_.before.size()) {
    const Term& term = rule_.before[index];
    for (const Node* root : possible_roots(term)) {
      if (match_root(index, *root, take)) return true;
    }
    return miss([&] { return fmt::format("there is no other {}", to_string(term)); });
  }
  bindings_.dtype = computing_dtype(rule_.before[0], bindings_);
  std::optional<std::string> refusal;
  if (!rule_.dtypes.empty() && std::ranges::count(rule_.dtypes, bindings_.dtype) == 0) {
    refusal = fmt::format("it is not for {}{}{}", to_string(bindings_.dtype),
                          rule_.reason.empty() ? "" : ": ", rule_.reason);
  } else if (const char* obstacle = obstacle_to_rewrite()) {
    refusal = obstacle;
  } else {
    refusal = take(bindings_);
  }
  if (!refusal) return true;
  ++progress_;
  miss([&] { return *refusal; });
  --progress_;
  return false;
}

/// Goes up from a value that is bound already, the way that the term leads down to it.
std::vector<const Node*> RuleMatcher::possible_roots(const Term& term) const {
  if (term.kind() == Term::Kind::kVariable) {
    const auto bound = bindings_.values.find(term.name());
    return bound == bindings_.values.end() ? std::vector<const Node*>()
                                           : std::vector{bound->second.node};
  }
  std::vector<const Node*> roots;
  for (const Term& operand : term.operands()) {
    for (const Node* producer : possible_roots(operand)) {
      for (const Use& use : graph_.uses(*producer)) {
        if (use.port != kControlPort && canonical_op(use.consumer->op) == canonical_op(term.name()))
          roots.push_back(use.consumer);
      }
    }
    if (!roots.empty()) break;
  }
  std::ranges::sort(roots, {}, &Node::id);
  roots.erase(std::unique(roots.begin(), roots.end()), roots.end());
  return roots;
}

const char* RuleMatcher::obstacle_to_rewrite() const {
  std::vector<const Node*> roots;
  for (const Value& result : bindings_.roots) {
    if (std::ranges::count(roots, result.node) > 0) continue;
    roots.push_back(result.node);
    const auto is_left_out = [&](const Use& use) {
      return use.port != kControlPort &&
             std::ranges::count(bindings_.roots, Value{result.node, use.port}) == 0;
    };
    if (result.node->outputs.size() > 1 &&
        std::ranges::any_of(graph_.uses(*result.node), is_left_out))
      return "another of its outputs is used";
  }
  if (!rule_.needs_sole_use && roots.size() == 1) return nullptr;
  std::set<const Node*> matched;
  for (const auto& entry : bindings_.nodes) matched.insert(entry.second);
  const auto is_inside = [&](const Use& use) { return matched.contains(use.consumer); };
  for (const Node* node : matched) {
    const bool is_root = std::ranges::count(roots, node) > 0;
    if (rule_.needs_sole_use && !is_root && !std::ranges::all_of(graph_.uses(*node), is_inside))
      return "a value inside it has other uses";
    if (roots.size() == 1) continue;
    if (!control_inputs_by_id(graph_, *node).empty()) return "one of its nodes has a control input";
    if (is_root && std::ranges::any_of(graph_.uses(*node), is_inside))
      return "one result is part of another";
  }
  for (const auto& entry : bindings_.values) {
    const bool precedes_all = std::ranges::all_of(
        rule_.before, [&](const Term& term) { return mentions(term, entry.first); });
    if (!precedes_all && depends_on_any(graph_, *entry.second.node, roots))
      return "one of its operands depends on one of its results";
  }
  return nullptr;
}

bool RuleMatcher::match_value(const Term& term, const Value& value, const Next& next) {
  if (--steps_left_ < 0) return false;
  if (term.kind() == Term::Kind::kVariable) return match_variable(term, value, next);
  const Node& node = *value.node;
  const bool is_int_quotient = term.name() == "RealDiv" && contains(kInts, value.dtype());
  if (canonical_op(node.op) != canonical_op(term.name()) || value.port != term.port() ||
      node.inputs.size() != term.operands().size() || is_int_quotient) {
    return miss([&] {
      return fmt::format("'{}' is {}, and not {}", value.name(), node.op, to_string(term));
    });
  }
  const auto [entry, is_new] = bindings_.nodes.try_emplace(term.identity(), &node);
  if (!is_new && entry->second == &node) return next();
  const Attrs attrs = bindings_.attrs;
  if (bind_attrs(term, node) && match_node(term, node, next)) return true;
  bindings_.attrs = attrs;
  if (is_new) bindings_.nodes.erase(entry);
  return false;
}

bool RuleMatcher::match_variable(const Term& term, const Value& value, const Next& next) {
  // A ref is read anew by each of its uses, and a Switch gives its edges a meaning of their own.
  if (value.type().is_ref || value.node->has(kUnknownOp))
    return miss([] { return std::string("it is next to an unknown op or a ref variable"); });
  const auto [entry, is_new] = bindings_.values.try_emplace(term.name(), value);
  if (!is_same_value(entry->second, value)) {
    return miss([&, first = entry->second] {
      return fmt::format("{} would be both '{}' and '{}'", term.name(), first.name(), value.name());
    });
  }
  ++progress_;
  if (next()) return true;
  --progress_;
  if (is_new) bindings_.values.erase(entry);
  return false;
}

bool RuleMatcher::bind_attrs(const Term& term, const Node& node) {
  const auto differs = [&](const std::string& attr) {
    return miss([&] {
      const auto own = node.attrs.find(attr);
      return fmt::format("'{}' has another {}{}", node.name, attr,
                         own == node.attrs.end() ? "" : shown(own->second));
    });
  };
  const auto has = [&](const std::string& attr, const Attr& wanted) {
    const auto found = node.attrs.find(attr);
    if (found == node.attrs.end()) return false;
    const auto* whole = wanted.get_if<std::int64_t>();
    return found->second == wanted || (whole && found->second == Attr(static_cast<float>(*whole)));
  };
  for (const auto& [attr, wanted] : term.attrs()) {
    if (!has(attr, wanted)) return differs(attr);
  }
  for (const auto& [attr, variable] : term.attr_variables()) {
    if (!node.attrs.contains(attr) ||
        !has(attr, bindings_.attrs.try_emplace(variable, node.attrs.at(attr)).first->second))
      return differs(attr);
  }
  const auto is_named = [&](const std::string& attr) {
    return term.attrs().contains(attr) || term.attr_variables().contains(attr);
  };
  for (const auto& [attr, usual] : node.def->defaults) {
    if (!is_named(attr) && !has(attr, usual)) return differs(attr);
  }
  // With it, a comparison of shapes that do not broadcast has a result.
  const std::string lenient = "incompatible_shape_error";
  return is_named(lenient) || !has(lenient, false) || !node.may_fail() || differs(lenient);
}

/// The order of a maximum's operands decides between 0 and -0.
bool RuleMatcher::commutes(const Node& node) const {
  const DType dtype = node.inputs[0].dtype();
  if (node.has(kCommutative)) return dtype != DType::kString || node.outputs[0].dtype != dtype;
  return is_any_of(node, {"Maximum", "Minimum"}) && (!rule_.is_exact || contains(kInts, dtype));
}

bool RuleMatcher::match_node(const Term& term, const Node& node, const Next& next) {
  ++progress_;
  if (match_operands(term, node, false, 0, next) ||
      (commutes(node) && match_operands(term, node, true, 0, next)))
    return true;
  --progress_;
  return false;
}

bool RuleMatcher::match_operands(const Term& term, const Node& node, bool is_swapped,
                                 std::size_t index, const Next& next) {
  if (index == node.inputs.size()) return next();
  const Term& operand = term.operands()[index];
  const std::size_t input = is_swapped ? 1 - index : index;
  const auto rest = [&] { return match_operands(term, node, is_swapped, index + 1, next); };
  if (operand.kind() != Term::Kind::kLiteral)
    return match_value(operand, node.inputs[input], std::cref(rest));
  const char* mismatch = literal_mismatch(operand.value(), node, input, !rule_.is_exact);
  if (!mismatch) return rest();
  // A constant is nearer than any other value, whichever operand is tried first.
  const int nearness = node.inputs[input].constant() ? 1 : 0;
  progress_ += nearness;
  miss([&] {
    const Tensor* constant = node.inputs[input].constant();
    return fmt::format("'{}' should be {}, but {}{}", node.inputs[input].name(), to_string(operand),
                       mismatch, constant ? ": " + to_string(*constant, 6) : "");
  });
  progress_ -= nearness;
  return false;
}

}  // namespace headrace

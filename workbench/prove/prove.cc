#include "workbench/prove/prove.h"

#include <cmath>
#include <set>

#include <headrace/formats.h>

#include "core/fail.h"
#include "formats/files/overwrites.h"
#include "ops/elementwise/elementwise_op.h"
#include "passes/pipeline.h"
#include "workbench/check/blame.h"
#include "workbench/prove/instances.h"
#include "workbench/prove/proofs.h"

namespace headrace::workbench {
namespace {

constexpr const char* kTested = "tested";
constexpr int kLeastInstances = 48;
constexpr int kMostInstances = 400;
constexpr int kMostBitsToTry = 32;

void add_variables_of(const Term& term, std::set<std::string>& names) {
  if (term.kind() == Term::Kind::kVariable) names.insert(term.name());
  for (const Term& operand : term.operands()) add_variables_of(operand, names);
}

/// Whether each element of the result follows from one of each variable, in the same way always.
bool is_elementwise_term(const Term& term, bool may_cast) {
  if (term.kind() != Term::Kind::kOp)
    return term.kind() == Term::Kind::kVariable || term.value().rank() == 0;
  return (find_elementwise_op(term.name()) || (may_cast && term.name() == "Cast")) &&
         term.attr_variables().empty() &&
         std::ranges::all_of(term.operands(),
                             [&](const Term& part) { return is_elementwise_term(part, may_cast); });
}

/// Whether what holds for the vector instance of a dtype holds for all matches in that dtype. A
/// comparison might be of values of another dtype, unless it shares them with the rest.
bool is_covered_by_vectors(const Rule& rule, const Subject& instance) {
  if (rule.where || rule.build || rule.before.size() != 1 ||
      !is_elementwise_term(rule.before[0], false) || !is_elementwise_term(rule.after[0], true))
    return false;
  std::set<std::string> before;
  std::set<std::string> after;
  add_variables_of(rule.before[0], before);
  add_variables_of(rule.after[0], after);
  std::map<const Node*, const Node*> group;
  const auto leader = [&](const Node* node) {
    while (group.contains(node)) node = group.at(node);
    return node;
  };
  for (const Node* node : instance.module.graph.nodes()) {
    for (const Value& input : node->inputs) {
      if (input.dtype() != DType::kBool && leader(input.node) != leader(node))
        group[leader(input.node)] = leader(node);
    }
  }
  std::set<const Node*> leaders;
  for (const auto& [name, value] : instance.feeds) {
    if (value.dtype() != DType::kBool) leaders.insert(leader(&instance.module.graph.node(name)));
  }
  return before == after && leaders.size() <= 1;
}

/// By op and attribute, the hashes of the values that were tried.
using AttrValues = std::map<std::pair<std::string, std::string>, std::set<std::size_t>>;

void add_open_attributes(const Term& term, AttrValues& values) {
  for (const auto& entry : term.attr_variables()) values.try_emplace({term.name(), entry.first});
  for (const Term& operand : term.operands()) add_open_attributes(operand, values);
}

class RuleProver {
 public:
  RuleProver(const Pass& pass, const Rule& rule, const ProveOptions& options,
             const Progress& progress)
      : rule_(rule),
        name_(pass.name == rule.name ? rule.name : pass.name + "." + rule.name),
        options_(options),
        check_{.session = {pass.name + "." + rule.name, 1, 1}},
        progress_(progress) {}

  Json prove() {
    for (const Term& term : rule_.before) add_open_attributes(term, attr_values_);
    test_instances();
    for (auto& [dtype, method] : methods_) {
      if (!wrong_ && !changed_bit_) method = attempt_proof(dtype);
    }
    return report();
  }

  const Subject* counterexample() const {
    const auto& shown = wrong_ ? wrong_ : changed_bit_;
    return shown && (wrong_ || rule_.is_exact) ? &shown->subject : nullptr;
  }

 private:
  struct Counterexample {
    Subject subject;
    std::string reason;
  };

  double seconds_left() const { return options_.seconds - stopwatch_.seconds(); }
  void tell_progress() const { progress_(std::min(1.0, stopwatch_.seconds() / options_.seconds)); }

  /// From small to large, so that the first counterexample is a smallest one.
  void test_instances() {
    std::vector<DType> dtypes = dtypes_to_prove(rule_);
    std::mt19937 engine(1);
    constexpr int kTriesOfEachSize = 12;
    for (int round = 0; round < 40 * kMostInstances && !wrong_; ++round) {
      const bool is_late = stopwatch_.seconds() > options_.seconds / 4;
      if (instances_ >= (is_late ? kLeastInstances : kMostInstances) ||
          (seconds_left() < 0 && round > 20 * kLeastInstances))
        return;
      if (changed_bit_ && rule_.is_exact && instances_ >= kLeastInstances) return;
      tell_progress();
      // Every other instance is of the first dtype that the rule has taken.
      const DType usual = methods_.empty() ? dtypes[round / 2 % dtypes.size()] : methods_[0].first;
      const DType dtype =
          round % 2 == 0 ? (round < 4 ? dtypes[0] : usual) : dtypes[round / 2 % dtypes.size()];
      const int size = round < kTriesOfEachSize * kLargestInstanceSize
                           ? round / kTriesOfEachSize
                           : round / 2 % (kLargestInstanceSize + 1);
      const std::optional<Subject> instance = random_instance(rule_, dtype, size, engine);
      if (instance) note_attributes(*instance);
      if (!instance || !test(*instance, {.seconds = 1})) continue;
      ++instances_;
      const bool has_dtype = has_node(instance->module, [&](const Node* node) {
        return std::ranges::count(node->outputs, dtype, &Type::dtype) > 0;
      });
      if (has_dtype && std::ranges::count(methods_, dtype, &Method::first) == 0)
        methods_.emplace_back(dtype, kTested);
    }
  }

  void note_attributes(const Subject& instance) {
    for (const Node* node : instance.module.graph.nodes()) {
      for (auto& [attr, values] : attr_values_) {
        if (node->op == attr.first && node->attrs.contains(attr.second))
          values.insert(node->attrs.at(attr.second).hash());
      }
    }
  }

  /// Returns whether the rule fired.
  bool test(Subject instance, const Effort& effort) {
    Experiment experiment(instance, check_);
    experiment.only_notes_bits = true;
    try {
      if (experiment.rewrites().empty()) return false;
    } catch (const Error& error) {
      // A fault in the user's own code is no verdict on the rule.
      if (error.code() == ErrorCode::kInternal || error.code() == ErrorCode::kCancelled) throw;
      wrong_ = {with_samples(instance), error.what()};
      return true;
    }
    const std::optional<Finding> finding =
        experiment.run({}, effort, tally_, [](double /*fraction*/) {});
    const auto keep = [&](const Finding& found) {
      instance.feeds = found.inputs.feeds;
      return Counterexample{with_samples(instance),
                            fmt::format("on {}, {}", found.inputs.label, found.difference)};
    };
    if (finding) wrong_ = keep(*finding);
    if (experiment.first_changed_bit && !changed_bit_)
      changed_bit_ = keep(*experiment.first_changed_bit);
    return true;
  }

  const char* attempt_proof(DType dtype) {
    std::optional<Subject> instance = vector_instance(rule_, dtype);
    if (!instance || !is_plain(dtype) || !is_covered_by_vectors(rule_, *instance) ||
        Experiment(*instance, check_).rewrites().empty())
      return kTested;
    const std::string& passes = check_.session.passes;
    const auto settles = [&](const Attempt& attempt) {
      if (attempt.suspect) test_suspect(*instance, *attempt.suspect);
      return attempt.is_proved;
    };
    const Progress waiting = [&](double /*fraction*/) { tell_progress(); };
    constexpr const char* kByPatterns = "every bit pattern";
    const int bits = input_bits(*instance);
    constexpr int kBitsInNoTime = 18;
    if (bits <= kBitsInNoTime)
      return settles(try_every_bit_pattern(*instance, passes, 10, waiting)) ? kByPatterns : kTested;
    if (seconds_left() <= 0) return kTested;
    const double solver_seconds = seconds_left() / (bits <= kMostBitsToTry ? 16 : 3);
    if (settles(ask_solver(*instance, passes, options_.solver, solver_seconds))) return "Z3";
    const bool can_try_all = bits <= kMostBitsToTry && !changed_bit_ && !wrong_;
    return can_try_all && settles(try_every_bit_pattern(*instance, passes, seconds_left(), waiting))
               ? kByPatterns
               : kTested;
  }

  /// Only a real run counts as a counterexample.
  void test_suspect(Subject instance, const Feeds& feeds) {
    instance.feeds = feeds;
    const auto is_moderate = [](const auto& feed) {
      const double size =
          is_floating(feed.second.dtype()) ? std::abs(as_doubles(feed.second)[0]) : 0;
      return size == 0 || (size >= 1e-10 && size <= 1e4 && !is_half(feed.second.dtype()));
    };
    test(instance, {.seconds = 1, .most_trials = 1});
    if (!std::ranges::all_of(feeds, is_moderate)) wrong_.reset();
  }

  Json report() const {
    const Subject* shown = counterexample();
    const char* verdict = changed_bit_ ? "rounding" : "exact";
    std::string reason = changed_bit_ ? changed_bit_->reason : "";
    if (shown) {
      verdict = "wrong";
      reason = wrong_ ? wrong_->reason
                      : "it is declared exact, and is so only up to rounding: " + reason;
    } else if (instances_ == 0) {
      verdict = "untested";
      reason = "it fired on no instance that was made for it";
    }
    for (const auto& [attr, values] : attr_values_) {
      if (shown || instances_ == 0 || values.size() > 1) continue;
      verdict = "untested";
      reason = fmt::format("only one value is known for the {} of {}; write a rule for each",
                           attr.second, attr.first);
    }
    Json methods = Json::object();
    for (const auto& [dtype, method] : methods_)
      methods[to_string(dtype)] = changed_bit_ || wrong_ ? kTested : method;
    const bool is_proved = instances_ > 0 && !methods.empty() &&
                           std::count(methods.begin(), methods.end(), Json(kTested)) == 0;
    return {{"rule", name_},
            {"verdict", verdict},
            {"proved", is_proved},
            {"methods", methods},
            {"instances", instances_},
            {"trials", tally_.trials - tally_.failed},
            {"reason", reason},
            {"counterexample",
             shown ? Json(serialize_module(shown->module, GraphFormat::kHr)) : Json()}};
  }

  using Method = std::pair<DType, const char*>;

  const Rule& rule_;
  std::string name_;
  const ProveOptions& options_;
  CheckOptions check_;
  const Progress& progress_;
  Stopwatch stopwatch_;
  Tally tally_;
  int instances_ = 0;
  AttrValues attr_values_;
  std::vector<Method> methods_;
  std::optional<Counterexample> wrong_;
  std::optional<Counterexample> changed_bit_;
};

using RulesToProve = std::vector<std::pair<const Pass*, const Rule*>>;

void add_rules(const std::vector<Pipeline::Item>& items, RulesToProve& rules) {
  for (const Pipeline::Item& item : items) {
    add_rules(item.group, rules);
    if (!item.pass || (!item.pass->rules && item.is_from_preset)) continue;
    if (!item.pass->rules)
      reject("pass '{}' is not made of rules, so try it with `check --random`", item.pass->name);
    for (const auto& rule : item.pass->rules->rules()) {
      const std::pair entry(item.pass, rule.get());
      if (is_turned_on(*rule, item.options) && std::ranges::count(rules, entry) == 0)
        rules.push_back(entry);
    }
  }
}

RulesToProve checked_rules(const ProveOptions& options) {
  if (!(options.seconds > 0) || options.seconds > 1e6)
    reject("the time limit cannot be {}", options.seconds);
  if (!options.reduce.empty() && !options.reduce.ends_with(".hr"))
    reject("the counterexample's file must end in .hr");
  check_folder_exists(options.reduce);
  RulesToProve rules;
  add_rules(Pipeline::parse(options.passes, pass_registry()).items, rules);
  if (rules.empty()) reject("'{}' has no rule to prove", options.passes);
  return rules;
}

}  // namespace

std::vector<std::string> rules_to_prove(const ProveOptions& options) {
  std::vector<std::string> names;
  for (const auto& [pass, rule] : checked_rules(options))
    names.push_back(pass->name + "." + rule->name);
  return names;
}

Json prove(const ProveOptions& options, const Progress& progress) {
  const RulesToProve rules = checked_rules(options);
  Json reports = Json::array();
  bool has_written = options.reduce.empty();
  for (const auto& [pass, rule] : rules) {
    const Progress of_rule = [&](double fraction) {
      progress((static_cast<double>(reports.size()) + fraction) /
               static_cast<double>(rules.size()));
    };
    RuleProver prover(*pass, *rule, options, of_rule);
    reports.push_back(prover.prove());
    if (!prover.counterexample() || std::exchange(has_written, true)) continue;
    save_module(prover.counterexample()->module, options.reduce);
  }
  return join_proofs(reports);
}

Json join_proofs(const Json& reports) {
  const auto rank = [](const Json& report) {
    constexpr std::array<std::string_view, 4> kWorstFirst = {"wrong", "untested", "rounding",
                                                             "exact"};
    return std::pair(
        std::ranges::find(kWorstFirst, report["verdict"].get<std::string>()) - kWorstFirst.begin(),
        report["proved"].get<bool>());
  };
  const Json& worst =
      *std::min_element(reports.begin(), reports.end(),
                        [&](const Json& a, const Json& b) { return rank(a) < rank(b); });
  Json report = {{"ok", rank(worst).first >= 2}};
  report.update(worst);
  report["rules"] = reports;
  return report;
}

}  // namespace headrace::workbench

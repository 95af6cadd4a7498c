#include "workbench/check/check.h"

#include <numeric>

#include <headrace/formats.h>

#include "core/dispatch.h"
#include "session/binding.h"
#include "workbench/check/trial_inputs.h"
#include "workbench/generated.h"
#include "workbench/report/explain.h"
#include "workbench/seeded_inputs.h"

namespace headrace::workbench {
namespace {

constexpr double kTrialSeconds = 5;
// Seeded values may well keep a loop from ending, and are then not worth the user's whole timeout.
constexpr double kSeededRunSeconds = 2;

/// The first rewrite after which the results differ, by halving.
PassEvent bisect(const Subject& subject, const Behavior& wanted, Trial trial,
                 const Trial::Result& full, const CheckOptions& options) {
  const auto differs = [&](int limit) {
    trial.rewrite_limit = limit;
    return !trial.run(subject, wanted, options).comparison.difference.empty();
  };
  if (full.rewrites.empty() || differs(0)) {
    reject(
        "the results differ even with no rewrite, so the graph has a race or the baseline is at "
        "fault: {}",
        full.comparison.difference);
  }
  const auto first_bad = [&](const auto& limits) {
    return std::ranges::partition_point(limits.begin(), limits.end() - 1,
                                        [&](int limit) { return !differs(limit); });
  };
  // Whole passes first: a right pass may be wrong between two of its own rewrites.
  const int count = static_cast<int>(full.rewrites.size());
  std::vector<int> pass_ends;
  for (int i = 1; i <= count; ++i) {
    if (i == count || full.rewrites[i].pass != full.rewrites[i - 1].pass) pass_ends.push_back(i);
  }
  const auto end = first_bad(pass_ends);
  std::vector<int> within(*end - (end == pass_ends.begin() ? 0 : end[-1]));
  std::iota(within.begin(), within.end(), *end - std::ssize(within) + 1);
  return full.rewrites[*first_bad(within) - 1];
}

void report_difference(Json& report, const Subject& subject, const Behavior& wanted,
                       const Trial& trial, const Trial::Result& result,
                       const CheckOptions& options) {
  const PassEvent culprit = bisect(subject, wanted, trial, result, options);
  report.update({{"ok", false},
                 {"pass", culprit.pass->name},
                 {"rewrite", describe_event(culprit)},
                 {"node", culprit.node},
                 {"difference", result.comparison.difference}});
  if (options.reduce.empty()) return;
  const Subject small = reduce(subject, trial, culprit, options);
  save_module(small.module, options.reduce);
  report["reduced"] = {{"file", options.reduce},
                       {"nodes", small.module.graph.size()},
                       {"fetches", small.fetches},
                       {"targets", small.targets},
                       {"inits", small.inits}};
}

bool is_float(const Value& value) {
  return contains(kFloats | kHalves | kComplexes, value.dtype());
}

/// The nodes of the subject's main graph that inexact passes rewrote, if they give floats.
std::vector<const Node*> rounded_nodes(const Subject& subject,
                                       const std::vector<PassEvent>& rewrites) {
  constexpr std::size_t kMostNodes = 256;  // all their values are held at once
  // Not those that only an init run needs, which may lack their feeds here.
  const Binding needed = bind_signature(subject.module, subject.signature());
  std::vector<const Node*> nodes;
  for (const PassEvent& rewrite : rewrites) {
    if (!rewrite.function.empty() || !needed.module.graph.find(rewrite.node)) continue;
    const Node* node = subject.module.graph.find(rewrite.node);
    if (node && !rewrite.pass->is_exact && node->op == rewrite.op && !node->outputs.empty() &&
        is_float(node->output()) && nodes.size() < kMostNodes &&
        std::ranges::count(nodes, node) == 0) {
      nodes.push_back(node);
    }
  }
  return nodes;
}

/// Compares the values of the rewritten nodes too, since the outputs may hide an error, as an
/// `ArgMax` or a much larger term does. A sum may cancel, so its operands count toward its scale.
void check_at_rewrites(Json& report, Subject subject, Trial trial,
                       const std::vector<PassEvent>& rewrites, const CheckOptions& options) {
  const std::vector<const Node*> nodes = rounded_nodes(subject, rewrites);
  if (nodes.empty()) return;
  // Only the baseline fetches the operands, since a fetch may keep a pass from firing.
  Subject operands = subject;
  for (const Node* node : nodes) {
    subject.fetches.push_back(node->output().name());
    for (const Value& input : node->inputs) {
      if (is_float(input)) operands.fetches.push_back(input.name());
    }
  }
  const Behavior seen = observe_baseline(operands, options);
  if (seen.fails() || seen.steps[0].values.size() != operands.fetches.size()) return;
  const std::map values(seen.steps[0].values.begin(), seen.steps[0].values.end());
  for (const Node* node : nodes) {
    double& scale = trial.scales[value_label(node->output().name())];
    for (const Value& input : node->inputs) {
      if (is_float(input))
        scale = std::max(scale, largest_magnitude(values.at(value_label(input.name()))));
    }
  }
  const Behavior wanted = observe_baseline(subject, options);
  const Trial::Result result = trial.run(subject, wanted, options);
  if (!result.comparison.difference.empty())
    report_difference(report, subject, wanted, trial, result, options);
}

Json empty_report() {
  return {{"ok", true},         {"pass", nullptr},        {"rewrite", nullptr},
          {"exact", true},      {"worst_error", 0.0},     {"trials", 0},
          {"failed_trials", 0}, {"stopped_early", false}, {"rewrites", Json::object()}};
}

/// Adds to `report`. All placeholders are fed, `given` by the user. Returns the baseline's error if
/// it ran on none of the inputs.
std::optional<Error> check_into(Json& report, Subject subject, const Feeds& given,
                                const CheckOptions& options, const Progress& progress) {
  const std::vector<Inputs> all_inputs = inputs_to_try(subject, given);
  std::optional<Error> failure;
  bool has_run = false;
  const double timeout = subject.patience.seconds;
  const Stopwatch stopwatch;
  for (std::size_t i = 0; i < all_inputs.size() && (i < 5 || stopwatch.seconds() < kTrialSeconds);
       ++i) {
    subject.feeds = all_inputs[i].feeds;
    subject.patience.seconds = i == 0 ? timeout : std::min(timeout, kSeededRunSeconds);
    const Behavior wanted = observe_baseline(subject, options);
    subject.patience.seconds = timeout;
    if (wanted.hangs && i == 0) wanted.throw_if_it_fails();
    if (wanted.is_partial) report["stopped_early"] = true;
    if (wanted.hangs) continue;
    const auto is_empty = [](const auto& feed) { return feed.second.size() == 0; };
    has_run |= !wanted.fails() && (i == 0 || std::ranges::none_of(subject.feeds, is_empty));
    if (wanted.fails()) report["failed_trials"] = report["failed_trials"].get<int>() + 1;
    if (i == 0) failure = wanted.steps.front().error;
    report["trials"] = report["trials"].get<int>() + 1;

    Trial trial{true,
                [&] { progress(static_cast<double>(i) / static_cast<double>(all_inputs.size())); }};
    Trial::Result result = trial.run(subject, wanted, options);
    // A pass that rounds differently is also free to overflow differently, so it gets ordinary
    // values.
    if (result.comparison.difference.empty() && result.met_inexact_pass &&
        all_inputs[i].is_ordinary) {
      trial.is_exact = false;
      result = trial.run(subject, wanted, options);
      report["exact"] = false;
    }
    report["worst_error"] =
        std::max(report["worst_error"].get<double>(), result.comparison.worst_error);
    for (const PassEvent& rewrite : i == 0 ? std::span(result.rewrites) : std::span<PassEvent>()) {
      report["rewrites"][rewrite.pass->name] = report["rewrites"].value(rewrite.pass->name, 0) + 1;
    }
    if (!result.comparison.difference.empty()) {
      report_difference(report, subject, wanted, trial, result, options);
    } else if (i == 0 && !trial.is_exact && !wanted.fails()) {
      check_at_rewrites(report, subject, trial, result.rewrites, options);
    }
    if (report["ok"]) continue;
    report["inputs"] = all_inputs[i].label;
    return std::nullopt;
  }
  return has_run ? std::nullopt : failure;
}

/// One node at a time, so that a race in the graph is not taken for a fault of a pass.
CheckOptions checked_options(CheckOptions options) {
  if (options.session.inter_op_threads == 0) options.session.inter_op_threads = 1;
  if (!options.reduce.empty() && !options.reduce.ends_with(".hr"))
    reject("the reduced graph's file must end in .hr");
  check_tolerance(options.tolerance);
  return options;
}

}  // namespace

Behavior observe_baseline(const Subject& subject, const CheckOptions& options) {
  SessionOptions session = options.session;
  session.passes = options.baseline;
  return observe(subject, session);
}

Trial::Result Trial::run(const Subject& subject, const Behavior& wanted,
                         const CheckOptions& options) const {
  on_start();
  Result result;
  PassHooks hooks;
  hooks.allows = [&](const Pass& pass) {
    result.met_inexact_pass |= !pass.is_exact;
    return (pass.is_exact || !is_exact) && std::ssize(result.rewrites) < rewrite_limit;
  };
  hooks.on_event = [&](const PassEvent& event) {
    if (event.is_rewrite) result.rewrites.push_back(event);
  };
  const Behavior got = observe(subject, options.session, hooks);
  double tolerance = is_exact ? 0 : options.tolerance;
  for (const PassEvent& rewrite : result.rewrites)
    tolerance = tolerance_for(*rewrite.pass, tolerance);
  result.comparison = compare_behaviors(wanted, got, tolerance, scales);
  return result;
}

Json check(Subject subject, const CheckOptions& options, const Progress& progress) {
  const CheckOptions checked = checked_options(options);
  Json report = empty_report();
  subject.apply_defaults();
  const Feeds given = subject.feeds;
  feed_placeholders(subject);
  if (auto failure = check_into(report, std::move(subject), given, checked, progress)) {
    failure->add_context("the graph fails on every input, with the passes and without");
    throw Error(*failure);
  }
  return report;
}

Json check_random(int count, const CheckOptions& options, const Progress& progress) {
  const CheckOptions checked = checked_options(options);
  Json report = empty_report();
  report["graphs"] = 0;
  for (int seed = 0; seed < count && report["ok"]; ++seed) {
    progress(static_cast<double>(seed) / count);
    Subject subject{random_module(seed)};
    subject.apply_defaults();
    // An integer graph may divide by zero on ordinary inputs, and is then of no use.
    if (!succeeds([&] { feed_placeholders(subject); })) continue;
    check_into(report, std::move(subject), {}, checked, [](double /*fraction*/) {});
    report["graphs"] = report["graphs"].get<int>() + 1;
  }
  return report;
}

}  // namespace headrace::workbench

#include "workbench/check.h"

#include <headrace/formats.h>

#include "core/dispatch.h"
#include "workbench/explain.h"
#include "workbench/generated.h"
#include "workbench/seeded_inputs.h"

namespace headrace::workbench {
namespace {

constexpr double kTrialSeconds = 5;

struct Inputs {
  std::string label;
  Feeds feeds;
  bool is_ordinary;
};

/// The user's integers and strings are kept, since they are likely to be indices, sizes or keys.
Feeds reseeded(Feeds feeds, const Feeds& given, Values values, std::mt19937& engine) {
  for (auto& [name, value] : feeds) {
    if (given.contains(name) && !contains(kFloats | kHalves | kComplexes, value.dtype())) continue;
    value = seeded_tensor(value.dtype(), value.shape(), values, engine);
  }
  return feeds;
}

std::optional<Feeds> with_empty_batch(const Subject& subject) {
  Feeds feeds = subject.feeds;
  for (auto& [name, value] : feeds) {
    const Shape& declared = subject.module.graph.value(name).shape();
    if (value.rank() == 0 || (declared.rank() > 0 && declared[0] != kUnknownDim)) continue;
    Shape shape = value.shape();
    shape[0] = 0;
    value = Tensor(value.dtype(), shape);
  }
  return feeds == subject.feeds ? std::nullopt : std::optional(feeds);
}

std::vector<Inputs> inputs_to_try(const Subject& subject, const Feeds& given) {
  std::vector<Inputs> inputs = {
      {given.empty() ? "seeded inputs" : "the given feeds", subject.feeds, true}};
  if (subject.feeds.empty()) return {{"no inputs", {}, true}};
  if (const auto empty = with_empty_batch(subject))
    inputs.push_back({"an empty batch", *empty, true});
  // A few values cannot hold every special one, so small inputs get more rounds.
  std::int64_t fewest = std::numeric_limits<std::int64_t>::max();
  for (const auto& feed : subject.feeds)
    fewest = std::min(fewest, std::max<std::int64_t>(feed.second.size(), 1));
  std::mt19937 engine(2);
  for (std::int64_t round = 0; round < 2 + 200 / fewest; ++round) {
    inputs.push_back(
        {"special values", reseeded(subject.feeds, given, Values::kSpecial, engine), false});
    if (round >= 2) continue;
    inputs.push_back(
        {"seeded inputs", reseeded(subject.feeds, given, Values::kOrdinary, engine), true});
    inputs.push_back(
        {"values of any magnitude", reseeded(subject.feeds, given, Values::kWide, engine), false});
  }
  return inputs;
}

Behavior observe_baseline(const Subject& subject, const CheckOptions& options) {
  SessionOptions session = options.session;
  session.passes = options.baseline;
  return observe(subject, session);
}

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
  int good = 0;
  int bad = static_cast<int>(full.rewrites.size());
  while (bad - good > 1) {
    const int middle = (good + bad) / 2;
    (differs(middle) ? bad : good) = middle;
  }
  return full.rewrites[bad - 1];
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
  const Subject small = reduce(subject, trial, culprit.node, options);
  save_module(small.module, options.reduce);
  report["reduced"] = {{"file", options.reduce},
                       {"nodes", small.module.graph.size()},
                       {"fetches", small.fetches},
                       {"targets", small.targets},
                       {"inits", small.inits}};
}

Json empty_report() {
  return {{"ok", true},         {"pass", nullptr}, {"rewrite", nullptr},        {"exact", true},
          {"worst_error", 0.0}, {"trials", 0},     {"rewrites", Json::object()}};
}

/// Adds to `report`. Returns the baseline's error if it ran on none of the inputs.
std::optional<Error> check_into(Json& report, Subject subject, const CheckOptions& options,
                                const Progress& progress) {
  const Feeds given = subject.feeds;
  feed_placeholders(subject);
  const std::vector<Inputs> all_inputs = inputs_to_try(subject, given);
  std::optional<Error> failure;
  bool has_run = false;
  const Stopwatch stopwatch;
  for (std::size_t i = 0; i < all_inputs.size() && (i < 5 || stopwatch.seconds() < kTrialSeconds);
       ++i) {
    progress(static_cast<double>(i) / static_cast<double>(all_inputs.size()));
    subject.feeds = all_inputs[i].feeds;
    const Behavior wanted = observe_baseline(subject, options);
    has_run |= !wanted.fails();
    if (i == 0) failure = wanted.steps.front().error;
    report["trials"] = report["trials"].get<int>() + 1;

    Trial trial{true};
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
    if (result.comparison.difference.empty()) continue;
    report_difference(report, subject, wanted, trial, result, options);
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
  if (std::isnan(options.tolerance) || options.tolerance < 0)
    reject("the tolerance cannot be {}", options.tolerance);
  return options;
}

}  // namespace

Trial::Result Trial::run(const Subject& subject, const Behavior& wanted,
                         const CheckOptions& options) const {
  Result result;
  PassHooks hooks;
  hooks.allows = [&](const Pass& pass) {
    result.met_inexact_pass |= !pass.is_exact;
    return (pass.is_exact || !is_exact) && std::ssize(result.rewrites) < rewrite_limit;
  };
  hooks.on_event = [&](const PassEvent& event) {
    if (event.is_rewrite) result.rewrites.push_back(event);
  };
  result.comparison = compare_behaviors(wanted, observe(subject, options.session, hooks),
                                        is_exact ? 0 : options.tolerance);
  return result;
}

Json check(Subject subject, const CheckOptions& options, const Progress& progress) {
  Json report = empty_report();
  subject.apply_defaults();
  if (auto failure = check_into(report, std::move(subject), checked_options(options), progress)) {
    failure->add_context("the graph fails on every input, with the passes and without");
    throw Error(*failure);
  }
  return report;
}

Json check_random(int count, const CheckOptions& options, const Progress& progress) {
  Json report = empty_report();
  for (int seed = 0; seed < count && report["ok"]; ++seed) {
    progress(static_cast<double>(seed) / count);
    Subject subject{random_module(seed)};
    subject.apply_defaults();
    // An integer graph may divide by zero on ordinary inputs, and is then of no use.
    if (Subject fed = subject; succeeds([&] { feed_placeholders(fed); })) {
      check_into(report, std::move(subject), checked_options(options), [](double /*fraction*/) {});
    }
    report["graphs"] = seed + 1;
  }
  return report;
}

}  // namespace headrace::workbench

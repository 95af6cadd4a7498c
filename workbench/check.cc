#include "workbench/check.h"

#include <numeric>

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

Feeds with_defaults_fed(const Subject& subject) {
  Feeds feeds = subject.feeds;
  std::mt19937 engine(3);
  for (const Node* node : subject.module.graph.nodes()) {
    if (node->op != "PlaceholderWithDefault" || feeds.contains(node->name + ":0")) continue;
    const Type& type = node->inputs[0].type();
    if (type.shape.is_fully_known())
      feeds.try_emplace(node->name,
                        seeded_tensor(type.dtype, type.shape, Values::kOrdinary, engine));
  }
  return feeds;
}

/// Whether a huge integer might be taken for the size of something to allocate.
bool has_sizes(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node* node) {
    return node->op == "Fill" || node->op == "Bincount" ||
           std::ranges::count(node->outputs, DType::kVariant, &Type::dtype) > 0;
  });
}

bool has_sizes(const Module& module) {
  return has_sizes(module.graph) || std::ranges::any_of(module.functions, [](const auto& entry) {
           return has_sizes(entry.second.body);
         });
}

std::vector<Inputs> inputs_to_try(const Subject& subject, const Feeds& given) {
  std::vector<Inputs> inputs = {
      {given.empty() ? "seeded inputs" : "the given feeds", subject.feeds, true}};
  if (subject.feeds.empty()) inputs[0].label = "no inputs";
  if (const Feeds more = with_defaults_fed(subject); more.size() > subject.feeds.size()) {
    inputs.push_back({"seeded values in place of defaults", more, true});
  }
  if (subject.feeds.empty()) return inputs;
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
    if (round < 4)
      inputs.push_back({"a few values that are not finite",
                        reseeded(subject.feeds, given, Values::kSparse, engine), false});
    if (round >= 2) continue;
    inputs.push_back(
        {"seeded inputs", reseeded(subject.feeds, given, Values::kOrdinary, engine), true});
    inputs.push_back({"values of any magnitude",
                      reseeded(subject.feeds, given,
                               has_sizes(subject.module) ? Values::kWide : Values::kHuge, engine),
                      false});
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

Json empty_report() {
  return {{"ok", true},         {"pass", nullptr},        {"rewrite", nullptr},
          {"exact", true},      {"worst_error", 0.0},     {"trials", 0},
          {"failed_trials", 0}, {"stopped_early", false}, {"rewrites", Json::object()}};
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
    subject.feeds = all_inputs[i].feeds;
    const Behavior wanted = observe_baseline(subject, options);
    const auto is_empty = [](const auto& feed) { return feed.second.size() == 0; };
    has_run |= !wanted.fails() && (i == 0 || std::ranges::none_of(subject.feeds, is_empty));
    if (wanted.fails()) report["failed_trials"] = report["failed_trials"].get<int>() + 1;
    if (wanted.is_partial) report["stopped_early"] = true;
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
  on_start();
  Result result;
  PassHooks hooks;
  hooks.allows = [&](const Pass& pass) {
    result.met_inexact_pass |= !keeps_bits(pass, options.session);
    return (keeps_bits(pass, options.session) || !is_exact) &&
           std::ssize(result.rewrites) < rewrite_limit;
  };
  hooks.on_event = [&](const PassEvent& event) {
    if (event.is_rewrite) result.rewrites.push_back(event);
  };
  const Behavior got = observe(subject, options.session, hooks);
  double tolerance = is_exact ? 0 : options.tolerance;
  for (const PassEvent& rewrite : result.rewrites)
    tolerance = tolerance_for(*rewrite.pass, tolerance);
  result.comparison = compare_behaviors(wanted, got, tolerance);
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

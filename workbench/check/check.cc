#include "workbench/check/check.h"

#include <headrace/formats.h>

#include "core/fail.h"
#include "passes/pipeline.h"
#include "workbench/check/blame.h"
#include "workbench/check/windows.h"
#include "workbench/random/random_subject.h"
#include "workbench/report/explain.h"

namespace headrace::workbench {
namespace {

constexpr double kWholeGraphSeconds = 14;
constexpr double kNamedWindowSeconds = 14;
constexpr double kOtherWindowSeconds = 5;
// Where no guess at a window's open sizes runs, large ones would use up the time of all others.
constexpr double kMostWindowElements = 1 << 14;

void add_named_passes(const std::vector<Pipeline::Item>& items, std::vector<const Pass*>& passes) {
  for (const Pipeline::Item& item : items) {
    add_named_passes(item.group, passes);
    if (item.pass && !item.is_from_preset && std::ranges::count(passes, item.pass) == 0)
      passes.push_back(item.pass);
  }
}

/// Those that the user wrote out, and did not get from a preset.
std::vector<const Pass*> named_passes(const SessionOptions& session) {
  std::vector<const Pass*> passes;
  add_named_passes(Pipeline::parse(session.passes, pass_registry(), session.device != "cpu").items,
                   passes);
  return passes;
}

std::set<std::string> names_of_passes(const std::vector<const Pass*>& passes) {
  std::set<std::string> names;
  for (const Pass* pass : passes) names.insert(pass->name);
  return names;
}

/// One node at a time, so that a race in the graph is not taken for a fault of a pass.
CheckOptions checked_options(CheckOptions options) {
  if (options.session.inter_op_threads == 0) options.session.inter_op_threads = 1;
  if (!options.reduce.empty() && !options.reduce.ends_with(".hr"))
    reject("the reduced graph's file must end in .hr");
  check_tolerance(options.tolerance);
  return options;
}

Progress part_of(const Progress& progress, double from, double to) {
  return [&progress, from, to](double fraction) { progress(from + (to - from) * fraction); };
}

/// Checks any number of subjects, and keeps what they show.
class Checker {
 public:
  explicit Checker(const CheckOptions& options)
      : options_(checked_options(options)),
        named_(named_passes(options_.session)),
        windows_(names_of_passes(named_)) {}

  const std::vector<const Pass*>& named() const { return named_; }
  bool has_found_difference() const { return !blame_.is_null(); }

  /// All placeholders are fed, `given` by the user. Returns the baseline's error if it ran on none
  /// of the inputs.
  std::optional<Error> check(const Subject& subject, const Feeds& given, const Effort& effort,
                             const Progress& progress) {
    Experiment whole(subject, options_, [&](const RewriteSite& site) { windows_.add(site); });
    const int telling_before = tally_.telling;
    const std::optional<Finding> finding =
        whole.run(given, effort, tally_, part_of(progress, 0, 0.5));
    for (const PassEvent& rewrite : whole.rewrites()) ++rewrites_[rewrite.pass->name];
    const std::vector<Window> windows = windows_.take();
    if (whole.failure) cause_ = whole.failure->what();
    if (finding) {
      blame(subject, *finding, options_, nullptr, progress);
    } else if (whole.failure && tally_.telling == telling_before) {
      return whole.failure;
    } else {
      check_windows(subject, whole.rewrites(), windows, effort, part_of(progress, 0.5, 1));
    }
    return std::nullopt;
  }

  Json report() const {
    const std::string doubt = has_found_difference() ? "" : reason_for_doubt();
    const char* verdict = has_found_difference() ? "differs" : (doubt.empty() ? "ok" : "untested");
    Json report = {{"ok", !has_found_difference() && doubt.empty()},
                   {"verdict", verdict},
                   {"pass", nullptr},
                   {"rewrite", nullptr},
                   {"exact", tally_.is_exact},
                   {"worst_error", tally_.worst_error},
                   {"trials", tally_.trials},
                   {"failed_trials", tally_.failed},
                   {"stopped_early", tally_.stopped_early},
                   {"rewrites", rewrites_},
                   {"exercised",
                    {{"values", tally_.inputs},
                     {"shapes", tally_.shapes},
                     {"rewrites_alone", windows_tested_},
                     {"trials_alone", window_tally_.trials - window_tally_.failed},
                     {"compiled_loops", tally_.has_forced_compilation}}}};
    if (!doubt.empty()) report["reason"] = doubt;
    if (has_found_difference()) report.update(blame_);
    return report;
  }

 private:
  std::string reason_for_doubt() const {
    for (const Pass* pass : named_) {
      if (!rewrites_.contains(pass->name)) return fmt::format("pass '{}' never fired", pass->name);
    }
    constexpr int kLeastTelling = 3;
    if (rewrites_.empty() || tally_.telling >= std::min(kLeastTelling, tally_.trials)) return "";
    return fmt::format(
        "only {} of {} trials ran and gave a number; feed inputs that the graph accepts, or pin "
        "their shapes{}",
        tally_.telling, tally_.trials, cause_.empty() ? "" : ". One failed with: " + cause_);
  }

  void check_windows(const Subject& subject, const std::vector<PassEvent>& rewrites,
                     const std::vector<Window>& windows, const Effort& effort,
                     const Progress& progress) {
    const auto is_named = [&](const Window& window) {
      return std::ranges::count(named_, window.pass) > 0;
    };
    const std::ptrdiff_t named_count = std::ranges::count_if(windows, is_named);
    Stopwatch stopwatch;
    for (std::ptrdiff_t i = 0; i < std::ssize(windows) && !has_found_difference(); ++i) {
      progress(static_cast<double>(i) / static_cast<double>(windows.size()));
      if (i == named_count) stopwatch = {};
      const double left =
          (i < named_count ? kNamedWindowSeconds : kOtherWindowSeconds) - stopwatch.seconds();
      const std::ptrdiff_t sharing = (i < named_count ? named_count : std::ssize(windows)) - i;
      if (left <= 0) continue;
      const Effort share{left / static_cast<double>(sharing),
                         i < named_count ? SIZE_MAX : effort.most_trials};
      check_window(subject, rewrites[windows[i].number], windows[i], share,
                   [&](double /*fraction*/) {
                     progress(static_cast<double>(i) / static_cast<double>(windows.size()));
                   });
    }
  }

  /// Only a pass that makes its rewrite in the window too is held to what it does there.
  void check_window(const Subject& whole, const PassEvent& rewrite, const Window& window,
                    const Effort& effort, const Progress& progress) {
    CheckOptions alone = options_;
    alone.baseline = "none";
    alone.session.passes = window.passes;
    for (Subject cut : window.cuts) {
      cut.patience = whole.patience;
      std::optional<Experiment> experiment;
      // It may need sizes that are not guessed, or the pass may count on the rest of its model.
      if (!succeeds([&] {
            feed_placeholders(cut, kMostWindowElements);
            experiment.emplace(cut, alone).rewrites();
          }) ||
          !experiment)
        continue;
      const auto is_the_one = [&](const PassEvent& event) { return event.op == rewrite.op; };
      if (std::ranges::none_of(experiment->rewrites(), is_the_one)) continue;
      const int telling_before = window_tally_.telling;
      const std::optional<Finding> finding = experiment->run({}, effort, window_tally_, progress);
      windows_tested_ += int{window_tally_.telling > telling_before};
      if (finding && !is_made_up_for(whole, window))
        blame(cut, *finding, alone, &rewrite, progress);
      return;
    }
  }

  /// Whether the whole graph is wrong just before or after the rewrite, though right in the end.
  /// Then the pass's rewrites are meant to be made together.
  bool is_made_up_for(const Subject& whole, const Window& window) const {
    const Behavior wanted = observe_baseline(whole, options_);
    Judge judge(whole);
    return std::ranges::any_of(std::array{window.number, window.number + 1}, [&](int limit) {
      return !Trial{false, true, limit}
                  .run(whole, wanted, options_, judge)
                  .comparison.difference.empty();
    });
  }

  /// `original` is the rewrite in the user's graph, where the subject is a window around it.
  void blame(Subject subject, const Finding& finding, const CheckOptions& options,
             const PassEvent* original, const Progress& progress) {
    subject.feeds = finding.inputs.feeds;
    const PassEvent culprit = find_culprit(subject, finding.trial, options, progress);
    const PassEvent& named = original && original->node == culprit.node ? *original : culprit;
    blame_ = {{"pass", culprit.pass->name},     {"rewrite", describe_event(named)},
              {"node", culprit.node},           {"difference", finding.difference},
              {"inputs", finding.inputs.label}, {"alone", original != nullptr}};
    if (options.reduce.empty()) return;
    const Subject small = reduce(subject, finding.trial, culprit, options);
    save_module(small.module, options.reduce);
    blame_["reduced"] = {{"file", options.reduce},
                         {"nodes", small.module.graph.size()},
                         {"fetches", small.fetches},
                         {"targets", small.targets},
                         {"inits", small.inits}};
  }

  CheckOptions options_;
  std::vector<const Pass*> named_;
  WindowCollector windows_;
  Tally tally_;
  Tally window_tally_;
  int windows_tested_ = 0;
  std::map<std::string, int> rewrites_;
  std::string cause_;  // of a trial that the graph did not accept
  Json blame_;
};

}  // namespace

Json check(Subject subject, const CheckOptions& options, const Progress& progress) {
  Checker checker(options);
  subject.apply_defaults();
  const Feeds given = subject.feeds;
  feed_placeholders(subject);
  if (auto failure = checker.check(
          subject, given, {.seconds = kWholeGraphSeconds, .compiles_loops = true}, progress)) {
    failure->add_context("the graph fails on every input, with the passes and without");
    throw Error(*failure);
  }
  return checker.report();
}

Json check_random(int count, const CheckOptions& options, const Progress& progress) {
  constexpr std::size_t kTrialsOfEach = 24;
  Checker checker(options);
  int graphs = 0;
  for (int seed = 0; seed < count && !checker.has_found_difference(); ++seed) {
    const Progress of_graph = [&](double fraction) { progress((seed + fraction) / count); };
    const Effort effort{
        .seconds = 1, .most_trials = kTrialsOfEach, .compiles_loops = seed % 8 == 7};
    const Subject subject = random_subject(seed, checker.named());
    // An integer graph may divide by zero on every input, and is then of no use.
    graphs += int{!checker.check(subject, {}, effort, of_graph)};
  }
  Json report = checker.report();
  report["graphs"] = graphs;
  return report;
}

}  // namespace headrace::workbench

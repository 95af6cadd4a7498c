#include "workbench/check/check.h"

#include <headrace/formats.h>

#include "core/fail.h"
#include "formats/files/overwrites.h"
#include "passes/pipeline.h"
#include "workbench/check/blame.h"
#include "workbench/check/evidence.h"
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
constexpr int kGraphsInBlock = 25;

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
  check_folder_exists(options.reduce);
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
  const Evidence& evidence() const { return evidence_; }
  bool has_found_difference() const { return !evidence_.blame.is_null(); }

  /// All placeholders are fed, `given` by the user. Returns the baseline's error if it ran on none
  /// of the inputs.
  std::optional<Error> check(const Subject& subject, const Feeds& given, const Effort& effort,
                             const Progress& progress) {
    Experiment whole(subject, options_, [&](const RewriteSite& site) { windows_.add(site); });
    const int telling_before = evidence_.whole.telling;
    const std::optional<Finding> finding =
        whole.run(given, effort, evidence_.whole, part_of(progress, 0, 0.5));
    for (const PassEvent& rewrite : whole.rewrites()) ++evidence_.rewrites[rewrite.pass->name];
    const std::vector<Window> windows = windows_.take();
    if (whole.failure) evidence_.cause = whole.failure->what();
    if (finding) {
      blame(subject, *finding, options_, nullptr, progress);
    } else if (whole.failure && evidence_.whole.telling == telling_before) {
      return whole.failure;
    } else {
      check_windows(subject, whole.rewrites(), windows, effort, part_of(progress, 0.5, 1));
    }
    ++evidence_.graphs;
    return std::nullopt;
  }

 private:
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
      Tally tally;
      const std::optional<Finding> finding = experiment->run({}, effort, tally, progress);
      evidence_.rewrites_alone += int{tally.telling > 0};
      evidence_.trials_alone += tally.trials - tally.failed;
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
    evidence_.blame = {{"pass", culprit.pass->name},     {"rewrite", describe_event(named)},
                       {"node", culprit.node},           {"difference", finding.difference},
                       {"inputs", finding.inputs.label}, {"alone", original != nullptr}};
    if (options.reduce.empty()) return;
    const Subject small = reduce(subject, finding.trial, culprit, options);
    save_module(small.module, options.reduce);
    evidence_.blame["reduced"] = {{"file", options.reduce},
                                  {"nodes", small.module.graph.size()},
                                  {"fetches", small.fetches},
                                  {"targets", small.targets},
                                  {"inits", small.inits}};
  }

  CheckOptions options_;
  std::vector<const Pass*> named_;
  WindowCollector windows_;
  Evidence evidence_;
};

}  // namespace

Json check(Subject subject, const CheckOptions& options, const Progress& progress) {
  Checker checker(options);
  subject.apply_defaults();
  subject.require_outputs();
  const Feeds given = subject.feeds;
  feed_placeholders(subject);
  if (auto failure = checker.check(
          subject, given, {.seconds = kWholeGraphSeconds, .compiles_loops = true}, progress)) {
    failure->add_context("the graph fails on every input, with the passes and without");
    throw Error(*failure);
  }
  return checker.evidence().report(checker.named());
}

int random_block_count(int count, const CheckOptions& options) {
  named_passes(checked_options(options).session);
  return (count - 1) / kGraphsInBlock + 1;
}

Json check_random_block(int count, int block, const CheckOptions& options,
                        const Progress& progress) {
  constexpr std::size_t kTrialsOfEach = 24;
  Checker checker(options);
  const int first = block * kGraphsInBlock;
  const int end = first + std::min(kGraphsInBlock, count - first);
  for (int seed = first; seed < end && !checker.has_found_difference(); ++seed) {
    const Progress of_graph = [&](double fraction) { progress((seed + fraction) / count); };
    const Effort effort{
        .seconds = 1, .most_trials = kTrialsOfEach, .compiles_loops = seed % 8 == 7};
    // An integer graph may divide by zero on every input, and then does not count.
    checker.check(random_subject(seed, checker.named()), {}, effort, of_graph);
  }
  return checker.evidence().part();
}

Json join_random_blocks(const std::vector<Json>& parts, const SessionOptions& session) {
  Evidence evidence;
  for (const Json& part : parts) evidence.add(part);
  Json report = evidence.report(named_passes(session));
  report["graphs"] = evidence.graphs;
  return report;
}

Json check_random(int count, const CheckOptions& options, const Progress& progress) {
  std::vector<Json> parts;
  for (int block = 0, blocks = random_block_count(count, options); block < blocks; ++block) {
    parts.push_back(check_random_block(count, block, options, progress));
    if (!parts.back().at("blame").is_null()) break;
  }
  return join_random_blocks(parts, options.session);
}

}  // namespace headrace::workbench

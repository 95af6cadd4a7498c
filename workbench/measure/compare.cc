#include <numeric>

#include "core/block_pool.h"
#include "formats/files/pending_files.h"
#include "workbench/check/behavior.h"
#include "workbench/inputs/seeded_inputs.h"
#include "workbench/judge/judge.h"
#include "workbench/measure/measure.h"
#include "workbench/measure/stepper.h"
#include "workbench/report/html_report.h"

namespace headrace::workbench {
namespace {

// Where a session's memory happens to lie shifts its speed by a few percent, however long it is
// timed. So the unit of the statistics is a fresh pair of sessions, not a block.
constexpr int kPairs = 8;
constexpr double kStudentT99 = 3.5;  // for that many
constexpr int kBlocksPerSide = 7;
constexpr double kBlockSeconds = 0.004;
// No interval is narrower than this: placement effects that all pairs share cannot be averaged
// away.
constexpr double kResolution = 0.02;

struct Side {
  SessionOptions options;
  std::vector<double> step_seconds = {};  // these three by pair
  std::vector<double> optimize_seconds = {};
  std::vector<double> compile_seconds = {};
  bool is_pipeline = false;

  Stepper start(const Subject& subject) {
    const auto make = [&subject, this] {
      return std::make_shared<const Instance>(subject, options);
    };
    const std::shared_ptr<const Instance> instance = make();
    double in_passes = 0;
    for (const PassReport::Entry& pass : instance->callable().pass_report().passes)
      in_passes += pass.seconds;
    optimize_seconds.push_back(in_passes);
    compile_seconds.push_back(instance->prepare_seconds() - in_passes);
    return {instance, make};
  }
};

void time_pair(const Subject& subject, Side& first, Side& second) {
  std::array steppers = {first.start(subject), second.start(subject)};
  first.is_pipeline = second.is_pipeline = steppers[0].is_pipeline();
  const std::array counts = {steppers[0].warm_up(kBlockSeconds),
                             steppers[1].warm_up(kBlockSeconds)};
  std::array<std::vector<double>, 2> blocks;
  const Stopwatch stopwatch;
  for (int block = 0; block < kBlocksPerSide && (block == 0 || stopwatch.seconds() < 0.5);
       ++block) {
    for (const int side : {block % 2, 1 - block % 2})
      blocks[side].push_back(steppers[side].seconds_per_step(counts[side]));
  }
  first.step_seconds.push_back(quantile(blocks[0], 0.5));
  second.step_seconds.push_back(quantile(blocks[1], 0.5));
}

/// {"speedup", "interval", "verdict"}: the geometric mean over the pairs, with a 99% interval.
Json time_sides(const Subject& subject, Side& baseline, Side& candidate, const Progress& progress) {
  std::vector<double> logs;
  for (int pair = 0; pair < kPairs; ++pair) {
    progress(static_cast<double>(pair) / kPairs);
    time_pair(subject, pair % 2 == 0 ? baseline : candidate, pair % 2 == 0 ? candidate : baseline);
    logs.push_back(std::log(baseline.step_seconds.back() / candidate.step_seconds.back()));
  }
  const double mean = std::reduce(logs.begin(), logs.end()) / kPairs;
  double squares = 0;
  for (const double value : logs) squares += (value - mean) * (value - mean);
  const double margin = kResolution + kStudentT99 * std::sqrt(squares / (kPairs - 1) / kPairs);
  const char* direction = mean > 0 ? "faster" : "slower";
  return {{"speedup", std::exp(mean)},
          {"interval", {std::exp(mean - margin), std::exp(mean + margin)}},
          {"verdict", std::abs(mean) <= margin ? "no measurable difference" : direction}};
}

Json describe_side(const Subject& subject, Side& side) {
  const double seconds = quantile(side.step_seconds, 0.5);
  const auto make = [&] { return std::make_shared<const Instance>(subject, side.options); };
  const std::shared_ptr<const Instance> instance = make();
  const PeakMemoryMeter meter;
  Stepper(instance, make).seconds_per_step(1);
  return {{"passes", side.options.passes},
          {"median_seconds", seconds},
          {side.is_pipeline ? "elements_per_second" : "runs_per_second", 1 / seconds},
          {"optimize_seconds", quantile(side.optimize_seconds, 0.5)},
          {"compile_seconds", quantile(side.compile_seconds, 0.5)},
          {"peak_bytes", meter.peak_bytes()}};
}

}  // namespace

Json compare(Subject subject, const CompareOptions& options, const Progress& progress) {
  check_tolerance(options.tolerance);
  subject.apply_defaults();
  feed_placeholders(subject);
  Side baseline{options.session};
  baseline.options.passes = options.baseline;
  Side candidate{options.session};

  bool is_exact = true;
  Leeway leeway{options.tolerance};
  std::map<std::string, int> rewrites;
  PassHooks hooks{.wants_near_misses = false};
  hooks.on_event = [&](const PassEvent& event) {
    is_exact &= !event.is_rewrite || event.pass->is_exact;
    if (event.is_rewrite) leeway.allow_for(*event.pass);
  };
  const Behavior wanted = observe(subject, {options.baseline, 1, 0, options.session.device}, hooks);
  wanted.throw_if_it_fails();
  hooks.on_event = [&, note = hooks.on_event](const PassEvent& event) {
    note(event);
    if (event.is_rewrite) ++rewrites[event.pass->name];
  };
  const Behavior got =
      observe(subject, {options.session.passes, 1, 0, options.session.device}, hooks);
  const Comparison comparison = is_exact
                                    ? Comparison{difference_in_bits(wanted, got)}
                                    : Judge(subject).compare(subject.feeds, wanted, got, leeway);
  if (!comparison.difference.empty()) {
    return {{"ok", false},
            {"speedup", nullptr},
            {"interval", nullptr},
            {"difference", comparison.difference}};
  }

  const double parts = 1 + (options.ablate ? static_cast<double>(rewrites.size()) : 0);
  double parts_done = 0;
  const Progress of_part = [&](double fraction) { progress((parts_done + fraction) / parts); };
  Json report = {{"ok", true}};
  report.update(time_sides(subject, baseline, candidate, of_part));
  report.update({{"unit", candidate.is_pipeline ? "element" : "run"},
                 {"exact", is_exact},
                 {"worst_error", comparison.worst_error},
                 {"inputs", describe_feeds(subject.feeds)},
                 {"rewrites", rewrites},
                 {"baseline", describe_side(subject, baseline)},
                 {"candidate", describe_side(subject, candidate)}});
  if (options.ablate) report["ablation"] = Json::array();
  for (const auto& [pass, count] : options.ablate ? rewrites : decltype(rewrites)()) {
    ++parts_done;
    Side without{options.session};
    without.options.passes += ",-" + pass;
    Side with{options.session};
    report["ablation"]
        .emplace_back(Json{{"pass", pass}, {"rewrites", count}})
        .update(time_sides(subject, without, with, of_part));
  }
  if (!options.html.empty()) write_files({{options.html, compare_page(report, subject, options)}});
  return report;
}

}  // namespace headrace::workbench

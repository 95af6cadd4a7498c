#include "core/block_pool.h"
#include "formats/files/pending_files.h"
#include "workbench/check/behavior.h"
#include "workbench/inputs/seeded_inputs.h"
#include "workbench/judge/judge.h"
#include "workbench/measure/measure.h"
#include "workbench/measure/stepper.h"
#include "workbench/report/html_report.h"
#include "workbench/report/tables.h"

namespace headrace::workbench {
namespace {

// Where a session's memory happens to lie shifts its speed by a few percent, however long it is
// timed. So the unit of the statistics is a fresh pair of sessions, not a block.
constexpr int kMostPairsByDefault = 42;
constexpr int kBlocksPerSide = 7;
constexpr double kBlockSeconds = 0.004;
constexpr std::int64_t kSlicesPerBlock = 16;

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

/// On a busy machine, most blocks lose the processor at some point, and most slices of them do not.
/// A pipeline's block stays whole, since its elements may come in bursts.
void time_block(Stepper& stepper, std::int64_t count, std::vector<double>& step_seconds) {
  const std::int64_t slices = stepper.is_pipeline() ? 1 : std::min(count, kSlicesPerBlock);
  for (std::int64_t slice = 0; slice < slices; ++slice)
    step_seconds.push_back(stepper.seconds_per_step(count / slices));
}

void time_pair(const Subject& subject, Side& first, Side& second) {
  std::array steppers = {first.start(subject), second.start(subject)};
  first.is_pipeline = second.is_pipeline = steppers[0].is_pipeline();
  const std::array counts = {steppers[0].warm_up(kBlockSeconds),
                             steppers[1].warm_up(kBlockSeconds)};
  std::array<std::vector<double>, 2> times;
  const Stopwatch stopwatch;
  for (int block = 0; block < kBlocksPerSide && (block == 0 || stopwatch.seconds() < 0.5);
       ++block) {
    for (const int side : {block % 2, 1 - block % 2})
      time_block(steppers[side], counts[side], times[side]);
  }
  first.step_seconds.push_back(quantile(times[0], 0.5));
  second.step_seconds.push_back(quantile(times[1], 0.5));
}

/// The ratio of the sides' times, over as many pairs as the precision needs and `seconds` allow.
Sampling time_sides(const Subject& subject, Side& baseline, Side& candidate,
                    const StoppingRule& stopping, double seconds, const Progress& progress) {
  const auto draw = [&](int pair, double fraction) {
    progress(fraction);
    time_pair(subject, pair % 2 == 0 ? baseline : candidate, pair % 2 == 0 ? candidate : baseline);
    return std::vector{baseline.step_seconds.back() / candidate.step_seconds.back()};
  };
  const Stopwatch stopwatch;
  return Sampler{stopping.precision, seconds,
                 stopping.seconds ? std::nullopt : std::optional(kMostPairsByDefault), draw,
                 [&] { return stopwatch.seconds(); }}
      .run();
}

Json describe_gain(const Sampling& sampling) {
  const auto [speedup, low, high] = sampling.estimates[0];
  const char* direction = speedup > 1 ? "faster" : "slower";
  return {{"speedup", speedup},
          {"interval", {low, high}},
          {"verdict", low <= 1 && high >= 1 ? "no measurable difference" : direction},
          {"pairs", sampling.count},
          {"precision", sampling.precision},
          {"noisy", sampling.is_noisy}};
}

/// Null if all is as precise as was wanted.
Json advice_on_noise(const Json& report, const StoppingRule& stopping, double seconds_needed) {
  const std::string remedy = noise_remedy(stopping.precision, seconds_needed);
  if (report["noisy"]) {
    return fmt::format(
        "{}: after {} pairs of sessions, the speedup is known only to within {:.1f}%. {}",
        report["verdict"] == "no measurable difference"
            ? "Noise prevented an answer"
            : "The direction is clear, but not the size",
        report["pairs"].dump(), 100 * report["precision"].get<double>(), remedy);
  }
  const Json rows = report.value("ablation", Json::array());
  if (std::ranges::none_of(rows, [](const Json& row) { return row["noisy"].get<bool>(); }))
    return {};
  return "Noise prevented a precise answer for some passes. " + remedy;
}

Json describe_side(const Subject& subject, Side& side) {
  const double seconds = quantile(side.step_seconds, 0.5);
  const auto make = [&] { return std::make_shared<const Instance>(subject, side.options); };
  const std::shared_ptr<const Instance> instance = make();
  // Weights are packed in the second run, and stay.
  if (!side.is_pipeline) Stepper(instance, make).seconds_per_step(1);
  const PeakMemoryMeter meter;
  Stepper stepper(instance, make);  // which makes one run
  if (side.is_pipeline) stepper.seconds_per_step(1);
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
  options.stopping.check();
  subject.apply_defaults();
  subject.require_outputs();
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
  const Stopwatch stopwatch;
  double seconds_needed = 0;  // roughly, for each part to get enough
  // The whole may use half of the time, and each pass an even share of what is left by its turn.
  const auto gain = [&](Side& before, Side& after) {
    const double ways = parts_done == 0 ? std::min(parts, 2.0) : parts - parts_done;
    const double spent = stopwatch.seconds();
    const Sampling sampling =
        time_sides(subject, before, after, options.stopping,
                   (options.stopping.budget_seconds() - spent) / ways, of_part);
    if (sampling.is_noisy)
      seconds_needed = std::max(seconds_needed, spent + ways * sampling.seconds_needed);
    return describe_gain(sampling);
  };
  Json report = {{"ok", true}};
  report.update(gain(baseline, candidate));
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
        .update(gain(without, with));
  }
  report["advice"] = advice_on_noise(report, options.stopping, seconds_needed);
  if (!options.html.empty()) write_files({{options.html, compare_page(report, subject, options)}});
  return report;
}

}  // namespace headrace::workbench

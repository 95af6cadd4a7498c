#include "workbench/check/experiment.h"

#include <cmath>

#include <fmt/ranges.h>

#include "ops/cpu/fusion/code_cache.h"

namespace headrace::workbench {
namespace {

constexpr int kLeastTrials = 5;
// Seeded values may well keep a loop from ending, and are then not worth the user's whole timeout.
constexpr double kSeededRunSeconds = 2;

SessionOptions with_baseline(const CheckOptions& options) {
  SessionOptions session = options.session;
  session.passes = options.baseline;
  return session;
}

/// Results that are all NaN, or have no element, would match whatever a pass did.
bool is_telling(const Behavior& behavior) {
  bool has_values = false;
  for (const Behavior::Step& step : behavior.steps) {
    for (const auto& [label, value] : step.values) {
      has_values = true;
      if (value.size() == 0) continue;
      if (!is_floating(value.dtype()) ||
          !std::ranges::all_of(as_doubles(value), [](double x) { return std::isnan(x); }))
        return true;
    }
  }
  return !has_values && !behavior.fails();
}

void count_trial(Tally& tally, const Inputs& inputs, const Behavior& wanted) {
  ++tally.trials;
  tally.failed += int{wanted.fails()};
  tally.telling += int{is_telling(wanted)};
  if (wanted.fails()) return;
  Tally::add_once(tally.inputs, inputs.label);
  std::vector<std::string> shapes;
  for (const auto& feed : inputs.feeds) shapes.push_back(to_string(feed.second.shape()));
  if (!shapes.empty()) Tally::add_once(tally.shapes, fmt::format("{}", fmt::join(shapes, " ")));
}

}  // namespace

void Tally::add_once(std::vector<std::string>& list, const std::string& item) {
  constexpr std::size_t kMostListed = 64;
  if (list.size() < kMostListed && std::ranges::count(list, item) == 0) list.push_back(item);
}

Behavior observe_baseline(const Subject& subject, const CheckOptions& options) {
  return observe(subject, with_baseline(options));
}

Trial::Result Trial::run(const Subject& subject, const Behavior& wanted,
                         const CheckOptions& options, Judge& judge) const {
  Result result;
  Leeway leeway{.tolerance = options.tolerance, .are_inputs_ordinary = is_ordinary};
  PassHooks hooks{.wants_near_misses = false};
  hooks.allows = [&](const Pass& pass) {
    return (pass.is_exact || !is_exact) && std::ssize(result.rewrites) < rewrite_limit;
  };
  hooks.on_event = [&](const PassEvent& event) {
    result.rewrites.push_back(event);
    leeway.allow_for(*event.pass);
  };
  const Behavior got = observe(subject, options.session, hooks);
  result.comparison = is_exact ? Comparison{difference_in_bits(wanted, got)}
                               : judge.compare(subject.feeds, wanted, got, leeway);
  return result;
}

Experiment::Experiment(Subject subject, CheckOptions options,
                       std::function<void(const RewriteSite&)> on_rewrite)
    : subject_(std::move(subject)),
      options_(std::move(options)),
      leeway_{options_.tolerance},
      baseline_(subject_, with_baseline(options_), baseline_hooks()),
      candidate_(subject_, options_.session, candidate_hooks(std::move(on_rewrite))),
      judge_(subject_) {
  candidate_.on_new_session = [this] { ++sessions_; };
}

PassHooks Experiment::baseline_hooks() {
  const auto note = [this](const PassEvent& event) {
    is_baseline_inexact_ |= !event.pass->is_exact;
    leeway_.allow_for(*event.pass);
  };
  return {.on_event = note, .wants_near_misses = false};
}

PassHooks Experiment::candidate_hooks(std::function<void(const RewriteSite&)> on_rewrite) {
  PassHooks hooks{.wants_near_misses = false};
  hooks.on_event = [this](const PassEvent& event) {
    is_inexact_ |= !event.pass->is_exact;
    leeway_.allow_for(*event.pass);
    if (sessions_ == 1) rewrites_.push_back(event);
  };
  hooks.on_rewrite = [this, on_rewrite = std::move(on_rewrite)](const RewriteSite& site) {
    if (sessions_ == 1 && on_rewrite) on_rewrite(site);
  };
  return hooks;
}

const std::vector<PassEvent>& Experiment::rewrites() {
  if (!first_) first_ = candidate_.observe(subject_.feeds);
  return rewrites_;
}

std::optional<Finding> Experiment::try_inputs(const Inputs& inputs, bool is_first, Tally& tally) {
  const auto is_by_exact_pass = [](const PassEvent& rewrite) { return rewrite.pass->is_exact; };
  const bool can_match_bits =
      !is_baseline_inexact_ &&
      (!is_inexact_ || only_notes_bits || std::ranges::any_of(rewrites_, is_by_exact_pass));
  if (inputs.is_for_exact_passes && !can_match_bits) return {};

  const Behavior wanted =
      baseline_.observe(inputs.feeds, is_first ? std::nullopt : std::optional(kSeededRunSeconds));
  if (is_first && wanted.hangs) wanted.throw_if_it_fails();
  if (is_first) failure = wanted.steps.front().error;
  tally.stopped_early |= wanted.is_partial;
  if (wanted.hangs || (inputs.has_other_shapes && wanted.fails())) return {};
  count_trial(tally, inputs, wanted);
  if (is_first) rewrites();
  const bool needs_all_passes = !inputs.is_for_exact_passes || !is_inexact_ || only_notes_bits;
  Behavior got;
  if (needs_all_passes) got = is_first ? first_.value() : candidate_.observe(inputs.feeds);

  if (only_notes_bits || (!is_inexact_ && !is_baseline_inexact_)) {
    std::string difference = difference_in_bits(wanted, got);
    if (difference.empty()) return {};
    Finding finding{inputs, {true}, std::move(difference)};
    if (!only_notes_bits) return finding;
    if (!first_changed_bit) first_changed_bit = finding;
  } else if (!is_baseline_inexact_ && std::ranges::any_of(rewrites_, is_by_exact_pass)) {
    if (!exact_part_)
      exact_part_.emplace(subject_, options_.session,
                          PassHooks{[](const Pass& pass) { return pass.is_exact; }});
    const std::string difference = difference_in_bits(wanted, exact_part_->observe(inputs.feeds));
    if (!difference.empty()) return Finding{inputs, {true}, difference};
  }
  if (inputs.is_for_exact_passes) return {};
  tally.is_exact = false;
  leeway_.are_inputs_ordinary = inputs.is_ordinary;
  const Comparison comparison = judge_.compare(inputs.feeds, wanted, got, leeway_);
  if (inputs.is_ordinary) tally.worst_error = std::max(tally.worst_error, comparison.worst_error);
  if (comparison.difference.empty()) return {};
  return Finding{inputs, {false, inputs.is_ordinary}, comparison.difference};
}

std::optional<Finding> Experiment::run(const Feeds& given, const Effort& effort, Tally& tally,
                                       const Progress& progress) {
  const Stopwatch stopwatch;
  TrialInputs plan(subject_, given, [&](const Feeds& feeds) {
    return !baseline_.observe(feeds, kSeededRunSeconds).fails();
  });
  const std::size_t count = std::min(plan.count(), effort.most_trials);
  const int ran_before = tally.trials - tally.failed;
  std::vector<Inputs> for_compiled_loops;
  for (std::size_t i = 0; i < count; ++i) {
    const double spent = stopwatch.seconds() / effort.seconds;
    if (spent > (tally.trials - tally.failed - ran_before < kLeastTrials ? 3 : 1) &&
        i >= kLeastTrials)
      break;
    progress(std::min(1.0, std::max(spent, static_cast<double>(i) / static_cast<double>(count))));
    const Inputs inputs = plan.make(i);
    if (auto finding = try_inputs(inputs, i == 0, tally)) return finding;
    const bool is_wanted =
        i == 0 || inputs.label == "special values" || inputs.label == "a large batch";
    if (is_wanted && effort.compiles_loops &&
        std::ranges::count(for_compiled_loops, inputs.label, &Inputs::label) == 0)
      for_compiled_loops.push_back(inputs);
  }
  // So far, loops have run on tiles unless they were long.
  const auto fuses = [](const PassEvent& rewrite) { return rewrite.detail.starts_with("_Fused("); };
  if (for_compiled_loops.empty() || !cpu::can_compile() || std::ranges::none_of(rewrites_, fuses))
    return {};
  const cpu::EagerCompilation eager;
  tally.has_forced_compilation = true;
  for (const Inputs& inputs : for_compiled_loops) {
    if (auto finding = try_inputs(inputs, false, tally)) return finding;
    if (stopwatch.seconds() > 1.5 * effort.seconds) break;
  }
  return {};
}

}  // namespace headrace::workbench

#include "workbench/judge/judge.h"

#include <cmath>

#include "core/fail.h"
#include "workbench/judge/element_noise.h"
#include "workbench/judge/variants.h"

namespace headrace::workbench {
namespace {

// An element on the brink of a step falls either way in about half of them.
constexpr int kMostSamples = 20;
constexpr int kSamplesBeforeWide = 6;

double largest_magnitude(const Tensor& tensor) {
  double largest = 0;
  for (const double value :
       is_floating(tensor.dtype()) ? as_doubles(tensor) : std::vector<double>()) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

/// Calls `visit(step, value, wanted, other)`, up to the first step whose outcome differs. Returns
/// the number of steps before that, or nothing if there is none.
template <class Visit>
std::optional<std::size_t> for_each_pair(const Behavior& wanted, const Behavior& other,
                                         const Visit& visit) {
  for (std::size_t step = 0; step < std::min(wanted.steps.size(), other.steps.size()); ++step) {
    if (!difference_in_outcome(wanted.steps[step], other.steps[step]).empty()) return step;
    for (std::size_t value = 0; value < wanted.steps[step].values.size(); ++value)
      visit(step, value, wanted.steps[step].values[value].second,
            other.steps[step].values[value].second);
  }
  return std::nullopt;
}

std::string describe_at(const Behavior& wanted, std::size_t step, std::size_t value,
                        const Tensor& got, std::int64_t index) {
  const auto& [label, tensor] = wanted.steps[step].values[value];
  return fmt::format("{}: {} {}", wanted.steps[step].label, label,
                     describe_difference(tensor, got, index));
}

/// The worst error, and where it is if that is over `limit`.
Comparison flat_comparison(const Behavior& wanted, const Behavior& got, double limit) {
  Comparison result;
  for_each_pair(
      wanted, got, [&](std::size_t step, std::size_t value, const Tensor& a, const Tensor& b) {
        if (!is_floating(a.dtype()) || Type::of(a) != Type::of(b) || a == b) return;
        const double scale = std::max(largest_magnitude(a), std::numeric_limits<double>::min());
        const std::vector<double> x = as_doubles(a);
        const std::vector<double> y = as_doubles(b);
        for (std::int64_t i = 0; i < std::ssize(x); ++i) {
          const double error = std::abs(x[i] - y[i]) / scale;
          if (!std::isfinite(error)) continue;
          result.worst_error = std::max(result.worst_error, error);
          if (error > limit && result.difference.empty())
            result.difference = describe_at(wanted, step, value, b, i / (std::ssize(x) / a.size()));
        }
      });
  return result;
}

}  // namespace

void check_tolerance(double tolerance) {
  if (std::isnan(tolerance) || tolerance < 0) reject("the tolerance cannot be {}", tolerance);
}

void Leeway::allow_for(const Pass& pass) {
  if (pass.name == "tf32") rounding = 0x1p-11;
  // It trades accuracy for speed on request, so only a gross error counts against it.
  if (pass.name == "quantize_weights" && tolerance == kDefaultTolerance) tolerance = 0.5;
}

struct Judge::Evidence {
  std::map<std::pair<std::size_t, std::size_t>, ElementNoise> values;  // by step and place in it
  std::size_t firm_steps = SIZE_MAX;  // after which noise alone changes what succeeds or ends
  int samples = 0;
  bool has_tried_wide = false;
  bool are_inputs_moderate = true;
};

Judge::Judge(Subject subject) : subject_(std::move(subject)) {}
Judge::~Judge() = default;

bool Judge::gather_evidence(const Behavior& wanted, const Leeway& leeway) {
  Evidence& evidence = *evidence_;
  if (evidence.samples == kMostSamples) return false;
  const bool is_wide = evidence.samples == kSamplesBeforeWide && !evidence.has_tried_wide;
  const SessionOptions plain{"none", 1};
  Behavior sample;
  if (is_wide) {
    evidence.has_tried_wide = true;
    if (!wide_) wide_ = std::make_unique<Observer>(in_float64(subject_), plain);
    // Some ops have no kernel for float64.
    if (!succeeds([&] { sample = wide_->observe(subject_.feeds); }) ||
        sample.fails() != wanted.fails())
      return true;
  } else if (++evidence.samples == kMostSamples) {
    sample = observe(flushed(subject_), plain);
  } else {
    // A fresh session would draw the same numbers again.
    if (!jittered_ || !jittered_->is_repeatable())
      jittered_ =
          std::make_unique<Observer>(jittered(subject_, evidence.samples, leeway.rounding), plain);
    sample = jittered_->observe(subject_.feeds);
  }
  const auto add = [&](std::size_t step, std::size_t value, const Tensor& base,
                       const Tensor& other) {
    ElementNoise& noise = evidence.values[{step, value}];
    if (is_wide) return noise.add_wide(base, other);
    evidence.samples == kMostSamples ? noise.add_flushed(base, other)
                                     : noise.add_jittered(base, other);
  };
  if (const auto step = for_each_pair(wanted, sample, add))
    evidence.firm_steps = std::min(evidence.firm_steps, *step);
  return true;
}

std::string Judge::first_offence(const Behavior& wanted, const Behavior& got,
                                 const Leeway& leeway) const {
  Evidence& evidence = *evidence_;
  std::string offence;
  const auto judge = [&](std::size_t step, std::size_t value, const Tensor& base,
                         const Tensor& other) {
    if (!offence.empty() || step >= evidence.firm_steps) return;
    // An approximation need not be as good, relatively, where all results are tiny.
    const auto scale = [&] {
      return std::max(largest_magnitude(base), leeway.are_inputs_ordinary ? 0.0 : 1.0);
    };
    const double flat = leeway.tolerance > kDefaultTolerance ? leeway.tolerance * scale() : 0;
    const ElementNoise::Terms terms{flat, leeway.rounding, evidence.are_inputs_moderate,
                                    evidence.has_tried_wide};
    if (const auto index = evidence.values[{step, value}].first_outlier(base, other, terms))
      offence = describe_at(wanted, step, value, other, *index);
  };
  const auto step = for_each_pair(wanted, got, judge);
  if (!offence.empty() || !step || *step >= evidence.firm_steps) return offence;
  return difference_in_outcome(wanted.steps[*step], got.steps[*step]);
}

Comparison Judge::compare(const Feeds& feeds, const Behavior& wanted, const Behavior& got,
                          const Leeway& leeway) {
  const bool is_strict = leeway.tolerance < kDefaultTolerance && leeway.are_inputs_ordinary;
  Comparison comparison = flat_comparison(wanted, got, is_strict ? leeway.tolerance : HUGE_VAL);
  if (!comparison.difference.empty()) return comparison;
  if (!evidence_ || feeds != subject_.feeds) {
    if (feeds.size() != subject_.feeds.size()) {
      jittered_.reset();
      wide_.reset();
    }
    subject_.feeds = feeds;
    evidence_ = std::make_unique<Evidence>();
    constexpr double kLargestModerate = 30;
    for (const auto& feed : feeds)
      evidence_->are_inputs_moderate &= largest_magnitude(feed.second) <= kLargestModerate;
  }
  do {
    comparison.difference = first_offence(wanted, got, leeway);
  } while (!comparison.difference.empty() && gather_evidence(wanted, leeway));
  return comparison;
}

}  // namespace headrace::workbench

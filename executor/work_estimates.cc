#include "executor/work_estimates.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace headrace {
namespace {

// Starting tasks and waking a thread take about this long.
constexpr std::int64_t kLeastGainNs = 20'000;
// What the scheduler spends on each step, which a serial run does not.
constexpr std::int64_t kSchedulingNs = 150;
// Timing a step costs about as much as a cheap one does, so once settled it is rare.
constexpr std::uint64_t kRunsBetweenTimings = 512;
constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max();

}  // namespace

WorkEstimates::WorkEstimates(const Plan& plan)
    : plan_(plan), last_ns_(plan.steps.size(), kNever), start_ns_(plan.steps.size()) {
  for (const Plan::StepInfo& info : plan.infos) step_ns_.push_back(info.estimated_ns);
  update();
}

bool WorkEstimates::begin_run(std::int64_t fed_elements) {
  constexpr std::int64_t kNegligible = 64;
  if (std::max(fed_elements, fed_elements_) >
      2 * std::min(fed_elements, fed_elements_) + kNegligible) {
    fed_elements_ = fed_elements;
    runs_ = 0;
    std::ranges::fill(last_ns_, kNever);
  }
  ++runs_;
  return runs_ % kRunsBetweenTimings == 0 || std::has_single_bit(runs_);
}

void WorkEstimates::record(int step, std::int64_t ns) {
  // The lesser of two timings, since one may have met cold caches or lost its core.
  step_ns_[step] = std::min(ns, std::exchange(last_ns_[step], ns));
}

void WorkEstimates::update() {
  std::int64_t total = 0;
  std::int64_t critical_path = 0;
  std::ranges::fill(start_ns_, 0);
  for (std::size_t step = 0; step < step_ns_.size(); ++step) {
    const std::int64_t end = start_ns_[step] + step_ns_[step];
    for (const int next : plan_.infos[step].successors)
      start_ns_[next] = std::max(start_ns_[next], end);
    critical_path = std::max(critical_path, end);
    total += step_ns_[step];
  }
  const std::int64_t steps = std::max<std::int64_t>(1, std::ssize(step_ns_));
  mean_step_ns_ = total / steps;
  favors_threads_ = total - critical_path > kLeastGainNs + kSchedulingNs * steps;
}

}  // namespace headrace

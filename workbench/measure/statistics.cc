#include "workbench/measure/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <boost/math/distributions/students_t.hpp>

#include "core/fail.h"

namespace headrace::workbench {
namespace {

/// 8, 12, 18, 28, 42, 64 and so on. Each is even, so that two sides go first equally often.
int count_at_next_look(int count) { return count + 2 * ((count + 3) / 4); }

/// The terms 4 / ((k + 4)(k + 5)) add up to 1, however many looks there are.
double risk_at_look(int look) { return 0.01 * 4 / ((look + 4.0) * (look + 5.0)); }

Estimate estimate_from_logs(const std::vector<double>& logs, double risk) {
  const auto count = static_cast<double>(logs.size());
  const double mean = std::reduce(logs.begin(), logs.end()) / count;
  double squares = 0;
  for (const double value : logs) squares += (value - mean) * (value - mean);
  // In long double, Boost's tables overflow under valgrind as the library is loaded.
  using InDouble = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  const double t = boost::math::quantile(
      boost::math::students_t_distribution<double, InDouble>(count - 1), 1 - risk / 2);
  const double margin = std::log1p(kResolution) + t * std::sqrt(squares / (count - 1) / count);
  return {std::exp(mean), std::exp(mean - margin), std::exp(mean + margin)};
}

/// The part of an interval that more samples would shrink.
double sampling_error(double precision) { return std::log1p(precision) - std::log1p(kResolution); }

}  // namespace

void StoppingRule::check() const {
  if (std::isnan(precision) || precision <= kResolution || precision >= 1) {
    reject("the precision must be over {} and under 1, as in 0.05 for 5%, not {}", kResolution,
           precision);
  }
  if (seconds && (std::isnan(*seconds) || *seconds < 0))
    reject("the seconds to sample for cannot be {}", *seconds);
}

double StoppingRule::budget_seconds() const { return seconds.value_or(30); }

std::vector<std::size_t> tied_for_highest(const std::vector<Estimate>& estimates) {
  const double least = std::ranges::max(estimates, {}, &Estimate::value).low;
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < estimates.size(); ++i) {
    if (estimates[i].high >= least) places.push_back(i);
  }
  return places;
}

Sampling Sampler::run() const {
  std::vector<std::vector<double>> logs;  // by quantity
  Sampling result;
  for (int look = 0, wanted = kFewestSamples;; ++look) {
    for (; result.count < wanted; ++result.count) {
      const double of_count = most_samples ? 1.0 * result.count / *most_samples : 0;
      const double of_time = std::min(seconds > 0 ? seconds_spent() / seconds : 1,
                                      1.0 * result.count / kFewestSamples);
      const std::vector<double> sample =
          draw(result.count, std::min(1.0, std::max(of_count, of_time)));
      logs.resize(sample.size());
      for (std::size_t i = 0; i < sample.size(); ++i) logs[i].push_back(std::log(sample[i]));
    }
    result.estimates.clear();
    for (const std::vector<double>& own : logs)
      result.estimates.push_back(estimate_from_logs(own, risk_at_look(look)));
    result.precision = std::ranges::max(result.estimates, {}, &Estimate::precision).precision();
    result.is_noisy = result.precision > precision;
    const double spent = seconds_spent();
    wanted = count_at_next_look(wanted);
    const double until_next_look = spent * wanted / result.count;
    const double excess = sampling_error(result.precision) / sampling_error(precision);
    result.seconds_needed = std::max(until_next_look, spent * excess * excess);
    if (!result.is_noisy || until_next_look > seconds || wanted > most_samples.value_or(wanted))
      return result;
  }
}

double quantile(std::vector<double>& values, double fraction) {
  std::ranges::sort(values);
  return values[std::lround(fraction * static_cast<double>(values.size() - 1))];
}

}  // namespace headrace::workbench

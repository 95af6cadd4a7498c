#pragma once

#include <functional>
#include <optional>
#include <vector>

// Taking samples until an estimate is precise enough, with intervals that hold all the same.
namespace headrace::workbench {

/// No interval is narrower than this: placement effects that all sessions share cannot be averaged
/// away.
inline constexpr double kResolution = 0.02;
/// The samples that are taken whatever the budget.
inline constexpr int kFewestSamples = 8;

struct StoppingRule {
  double precision = 0.05;             // the most that an interval may reach from its estimate
  std::optional<double> seconds = {};  // without it, a default time and a limit on the samples

  /// Throws if a value makes no sense.
  void check() const;
  double budget_seconds() const;
};

/// A geometric mean, with its 99% interval.
struct Estimate {
  double value;
  double low;
  double high;

  double precision() const { return high / value - 1; }
};

/// The places of the highest estimate, and of those whose intervals reach into its own.
std::vector<std::size_t> tied_for_highest(const std::vector<Estimate>& estimates);

struct Sampling {
  std::vector<Estimate> estimates;  // of each quantity
  int count = 0;                    // of samples
  double precision = 0;             // of the least precise estimate
  bool is_noisy = false;            // it had to stop short of the precision that was wanted
  double seconds_needed = 0;        // roughly, to reach that
};

struct Sampler {
  double precision;
  double seconds;
  std::optional<int> most_samples;
  /// Gives a positive sample of each quantity. It is told how many it has given, and roughly what
  /// fraction of the work is done.
  std::function<std::vector<double>(int index, double fraction)> draw;
  std::function<double()> seconds_spent;

  /// Looks at the samples only at fixed counts, and goes on only if the next is within the budget.
  /// The chances that an interval misses, at all the looks together, add up to 1%. So it is a 99%
  /// interval wherever and why ever the sampling stops.
  Sampling run() const;
};

/// Sorts `values`, and returns the one at this fraction of the way up.
double quantile(std::vector<double>& values, double fraction);

}  // namespace headrace::workbench

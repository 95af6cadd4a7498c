#pragma once

#include <cstdint>
#include <vector>

#include "executor/plan.h"

namespace headrace {

/// How long each step of a plan takes. It starts from the ops' cost rules, and is corrected by
/// timing an occasional run.
class WorkEstimates {
 public:
  explicit WorkEstimates(const Plan& plan);

  std::int64_t step_ns(int step) const { return step_ns_[step]; }
  std::int64_t mean_step_ns() const { return mean_step_ns_; }
  /// Whether enough work lies off the critical path to pay for handing it to other threads.
  bool favors_threads() const { return favors_threads_; }

  /// Whether to time this run, which is fed so many elements.
  bool begin_run(std::int64_t fed_elements);
  /// May be called for different steps at once.
  void record(int step, std::int64_t ns);
  /// Draws the conclusions, after a timed run.
  void update();

 private:
  const Plan& plan_;
  std::vector<std::int64_t> step_ns_;
  std::vector<std::int64_t> last_ns_;
  std::vector<std::int64_t> start_ns_;
  std::int64_t mean_step_ns_ = 0;
  bool favors_threads_ = false;
  std::int64_t fed_elements_ = 0;
  std::uint64_t runs_ = 0;  // since the feeds' size last changed much
};

}  // namespace headrace

#pragma once

#include <memory>
#include <vector>

#include "executor/frame.h"
#include "executor/work_estimates.h"
#include "ops/runtime/waiting.h"

namespace headrace {

/// The steps of one run that may have to wait for a queue. One that cannot finish at once is set
/// aside, and the run goes on with whatever does not depend on it. For the run's calling thread.
class WaitingSteps {
 public:
  WaitingSteps(const Plan& plan, Frame& frame, WorkEstimates& estimates);

  bool has_any() const { return !kernels_.empty(); }
  bool has(int step) const { return has_any() && kernels_[step] != nullptr; }

  /// Starts the step unless it was set aside before, and finishes it if it can.
  bool try_step(int step, bool is_timed, Cancellation& cancellation);
  /// Sleeps until a step that was set aside may be able to finish.
  void wait(Cancellation& cancellation) { wakeup_.wait(cancellation); }

  /// Runs the whole plan on this thread, in order but for what has to wait.
  void run_serially(bool is_timed, Cancellation& cancellation);
  /// Withdraws the steps of a run that failed.
  void clear();

 private:
  const Plan& plan_;
  Frame& frame_;
  WorkEstimates& estimates_;
  Wakeup wakeup_;
  // By step, and empty if the plan has nothing that waits.
  std::vector<const WaitingKernel*> kernels_;
  std::vector<std::unique_ptr<PendingStep>> pending_;
  std::vector<int> inputs_pending_;
  std::vector<int> left_;  // the steps that a serial run has yet to finish
};

}  // namespace headrace

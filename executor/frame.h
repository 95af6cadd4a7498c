#pragma once

#include <chrono>
#include <vector>

#include "executor/plan.h"
#include "ops/runtime/function_runtime.h"
#include "ops/runtime/kernel_call.h"

namespace headrace {

/// The values of one run of a plan. A frame is reused from run to run, by one run at a time.
class Frame final : public FunctionCaller {
 public:
  explicit Frame(const Plan& plan);

  const Plan& plan() const { return plan_; }

  /// Checks the parameters' types and lends them to the run.
  void bind(std::span<const Tensor> arguments, std::span<const Tensor> captures = {});

  /// Runs one step whose predecessors have run, and frees the values that it was the last to need.
  /// Steps that do not depend on each other may be run from several threads.
  void run_step(int step, Cancellation& cancellation);
  /// As `run_step`. Returns the time that it took, and records that in the plan's trace, if any.
  std::chrono::nanoseconds time_step(int step, Cancellation& cancellation);
  /// Runs steps `begin` to `end` in order. `mean_ns` is the work that each is reported as.
  void run_steps(int begin, int end, std::int64_t mean_ns, Cancellation& cancellation);
  /// Calls `action` with a step's context. The step does not count as run.
  void visit_step(int step, const Kernel& action, Cancellation& cancellation);
  /// As `run_step`, with `kernel` in the place of the step's own.
  void run_step_as(int step, Kernel kernel, Cancellation& cancellation);

  /// Moves the results out, as tensors that borrow nothing.
  void take_results(std::vector<Tensor>& results);
  /// Frees whatever an unfinished run holds.
  void clear();

  // Functions run serially: their callers hold locks, and so may not wait for other tasks.
  std::span<const Tensor* const> call(std::span<const Tensor> arguments,
                                      std::span<const Tensor> captures,
                                      Cancellation& cancellation) override;
  bool test(std::span<const Tensor> arguments, std::span<const Tensor> captures,
            Cancellation& cancellation) override;
  void release_results() override;

 private:
  void execute(const Plan::Step& step, Cancellation& cancellation);
  [[noreturn]] void rethrow_at(int step) const;

  const Plan& plan_;
  Workers& workers_;
  std::vector<Slot> slots_;
  std::vector<const Tensor*> results_;
};

}  // namespace headrace

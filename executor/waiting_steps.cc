#include "executor/waiting_steps.h"

#include <chrono>
#include <ranges>

#include "core/fail.h"
#include "executor/scheduler.h"
#include "executor/trace.h"

namespace headrace {

WaitingSteps::WaitingSteps(const Plan& plan, Frame& frame, WorkEstimates& estimates)
    : plan_(plan), frame_(frame), estimates_(estimates) {
  for (std::size_t step = 0; step < plan.steps.size(); ++step) {
    if (!plan.infos[step].is_unbounded) continue;
    if (const auto* kernel = plan.steps[step].kernel.target<WaitingKernel>()) {
      kernels_.resize(plan.steps.size());
      kernels_[step] = kernel;
    }
  }
  pending_.resize(kernels_.size());
  inputs_pending_.resize(kernels_.size());
}

bool WaitingSteps::try_step(int step, bool is_timed, Cancellation& cancellation) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = is_timed ? Clock::now() : Clock::time_point();
  std::unique_ptr<PendingStep>& pending = pending_[step];
  if (!pending) {
    cancellation.check(estimates_.step_ns(step));
    const auto begin = [&](KernelContext& context) {
      pending = kernels_[step]->start(context, wakeup_);
      // Such a run keeps its order and has the GPU to itself, so nothing could end the wait.
      if (plan_.is_serial && !pending->is_ready())
        fail(ErrorCode::kUnimplemented, "a run on a GPU cannot wait for a queue");
    };
    frame_.visit_step(step, std::cref(begin), cancellation);
  }
  if (!pending->is_ready()) return false;
  frame_.run_step_as(step, [&](KernelContext& context) { pending->finish(context); }, cancellation);
  pending.reset();
  if (is_timed) {
    const Clock::time_point end = Clock::now();
    if (plan_.trace) plan_.trace->record({plan_.infos[step].traced_step, start, end});
    estimates_.record(step, std::chrono::nanoseconds(end - start).count());
  }
  return true;
}

void WaitingSteps::run_serially(bool is_timed, Cancellation& cancellation) {
  const auto finishes = [&](int step) {
    if (inputs_pending_[step] > 0) return false;
    if (has(step)) return try_step(step, is_timed, cancellation);
    if (is_timed) {
      run_timed_step(frame_, step, estimates_, cancellation);
    } else {
      frame_.run_steps(step, step + 1, estimates_.step_ns(step), cancellation);
    }
    return true;
  };
  left_.resize(plan_.steps.size());
  for (int step = 0; step < std::ssize(left_); ++step) {
    left_[step] = step;
    inputs_pending_[step] = plan_.infos[step].predecessor_count;
  }
  while (true) {
    std::size_t kept = 0;
    for (const int step : left_) {
      if (finishes(step)) {
        for (const int next : plan_.infos[step].successors) --inputs_pending_[next];
      } else {
        left_[kept++] = step;
      }
    }
    if (kept == 0) return;
    left_.resize(kept);
    wait(cancellation);
  }
}

void WaitingSteps::clear() {
  // Last first, so that what they give back keeps its order.
  for (std::unique_ptr<PendingStep>& pending : std::views::reverse(pending_)) pending.reset();
}

}  // namespace headrace

#include "executor/scheduler.h"

#include <algorithm>
#include <chrono>

#include "executor/thread_pool.h"

namespace headrace {
namespace {

// A step under this is not worth another thread's time.
constexpr std::int64_t kCheapNs = 3'000;
// Cheap steps change hands in batches of this much work.
constexpr std::int64_t kBatchNs = 10'000;
// A helper that has worked this long leaves its steps to others, so that the caller wakes to poll.
constexpr std::int64_t kHelperShiftNs = 50'000'000;

}  // namespace

void run_timed_step(Frame& frame, int step, WorkEstimates& estimates, Cancellation& cancellation) {
  const std::chrono::nanoseconds elapsed = frame.time_step(step, cancellation);
  estimates.record(step, elapsed.count());
  cancellation.check(elapsed.count());
}

Scheduler::Scheduler(const Plan& plan, Frame& frame, WorkEstimates& estimates,
                     WaitingSteps& waiting)
    : plan_(plan),
      frame_(frame),
      estimates_(estimates),
      waiting_(waiting),
      inputs_pending_(plan.steps.size()),
      next_(plan.steps.size()) {}

void Scheduler::push(StepList& list, int step) {
  const std::int64_t ns = estimates_.step_ns(step);
  StepList one{step, step, 1, ns};
  next_[step] = -1;
  if (ns >= kCheapNs) std::swap(one, list);
  prepend(one, list);
}

int Scheduler::pop(StepList& list) {
  const int step = std::exchange(list.first, next_[list.first]);
  list.work_ns -= estimates_.step_ns(step);
  --list.size;
  return step;
}

void Scheduler::prepend(StepList& list, StepList& onto) {
  if (list.empty()) return;
  next_[list.last] = onto.first;
  onto = {list.first, onto.empty() ? list.last : onto.last, list.size + onto.size,
          list.work_ns + onto.work_ns};
  list = {};
}

void Scheduler::share(StepList& mine) {
  if (!helpers_) return;
  std::unique_lock lock(mutex_);
  prepend(mine, shared_);
  const auto wanted = std::min<std::int64_t>(shared_.size, 1 + shared_.work_ns / kBatchNs);
  const auto helpers = std::min<std::int64_t>(wanted, plan_.threads->inter() - worker_count_);
  worker_count_ += static_cast<int>(helpers);
  lock.unlock();
  for (std::int64_t i = 0; i < helpers; ++i) helpers_->spawn(*this);
}

bool Scheduler::refill(StepList& mine, bool is_caller) {
  const std::lock_guard lock(mutex_);
  if (is_caller) prepend(for_caller_, mine);
  while (!shared_.empty() && mine.work_ns < kBatchNs) {
    if (!mine.empty() && estimates_.step_ns(shared_.first) >= kCheapNs) break;
    push(mine, pop(shared_));
  }
  if (mine.empty()) --worker_count_;
  return !mine.empty();
}

void Scheduler::run_ready(StepList& mine, Cancellation& cancellation, bool is_caller) {
  for (std::int64_t worked_ns = 0; !mine.empty() || refill(mine, is_caller);) {
    if (!is_caller && worked_ns > kHelperShiftNs) {
      const std::lock_guard lock(mutex_);
      if (worker_count_ == 1) {
        --worker_count_;
        return prepend(mine, shared_);
      }
    }
    const int step = pop(mine);
    if (plan_.infos[step].is_unbounded && !is_caller) {
      const std::lock_guard lock(mutex_);
      push(for_caller_, step);
      continue;
    }
    const std::int64_t ns = estimates_.step_ns(step);
    const bool has_pile = mine.work_ns > 2 * kBatchNs && estimates_.step_ns(mine.last) < kCheapNs;
    const bool is_costly = ns >= kCheapNs || plan_.infos[step].is_unbounded;
    if (!mine.empty() && (is_costly || has_pile)) share(mine);
    if (waiting_.has(step)) {
      if (!waiting_.try_step(step, is_timed_, cancellation)) {
        push(set_aside_, step);
        continue;
      }
    } else if (is_timed_) {
      run_timed_step(frame_, step, estimates_, cancellation);
    } else {
      frame_.run_steps(step, step + 1, ns, cancellation);
    }
    worked_ns += estimates_.step_ns(step);
    for (const int next : plan_.infos[step].successors) {
      if (inputs_pending_[next].fetch_sub(1, std::memory_order_acq_rel) == 1) push(mine, next);
    }
  }
}

void Scheduler::work(StepList mine, Cancellation& cancellation, bool is_caller) noexcept {
  try {
    run_ready(mine, cancellation, is_caller);
  } catch (...) {
    const std::lock_guard lock(mutex_);
    if (!error_) error_ = std::current_exception();
    cancellation.flag() = true;
  }
}

void Scheduler::run() noexcept {
  Cancellation own(cancellation_->flag(), poll_);
  work({}, own, false);
}

void Scheduler::run_with(Arena::Group& group) {
  helpers_ = &group;
  do {
    worker_count_ = 1;
    work(std::exchange(ready_, {}), *cancellation_, true);
    group.wait();
  } while (!error_ && !(shared_.empty() && for_caller_.empty()));
}

void Scheduler::run_all(bool is_timed, std::atomic<bool>& cancelled,
                        const std::function<bool()>& should_cancel) {
  // Helpers ask too, since the caller cannot while it waits for one that is in a long kernel.
  const std::function<bool()> poll = [&] {
    const std::unique_lock lock(poll_mutex_, std::try_to_lock);
    return lock && should_cancel && should_cancel();
  };
  Cancellation cancellation(cancelled, &poll);
  cancellation_ = &cancellation;
  poll_ = &poll;
  is_timed_ = is_timed;
  ready_ = shared_ = for_caller_ = set_aside_ = {};
  for (int step = 0; step < std::ssize(plan_.infos); ++step) {
    inputs_pending_[step].store(plan_.infos[step].predecessor_count, std::memory_order_relaxed);
    if (plan_.infos[step].predecessor_count == 0) push(ready_, step);
  }
  for (;;) {
    if (!plan_.threads->arena().enter(*this)) {
      helpers_ = nullptr;
      work(std::exchange(ready_, {}), cancellation, true);
    }
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    if (set_aside_.empty()) return;
    waiting_.wait(cancellation);  // outside the arena, whose places are few
    ready_ = std::exchange(set_aside_, {});
  }
}

}  // namespace headrace

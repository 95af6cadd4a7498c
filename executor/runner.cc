#include "executor/runner.h"

#include "core/process/float_mode.h"
#include "executor/scheduler.h"
#include "executor/thread_pool.h"

namespace headrace {
namespace {

std::size_t thread_number() {
  static std::atomic<std::size_t> threads_seen = 0;
  thread_local const std::size_t number = threads_seen++;
  return number;
}

}  // namespace

class Runner::RunState {
 public:
  explicit RunState(const Plan& plan)
      : plan_(plan),
        frame_(plan),
        estimates_(plan),
        waiting_(plan, frame_, estimates_),
        scheduler_(plan, frame_, estimates_, waiting_) {}

  void run(std::span<const Tensor> feeds, std::vector<Tensor>& results,
           const std::function<bool()>& should_cancel) {
    std::atomic<bool> cancelled = false;
    Cancellation cancellation(cancelled, &should_cancel);
    frame_.bind(feeds);
    std::int64_t fed_elements = 0;
    for (const Tensor& feed : feeds) fed_elements += feed.size();
    const bool is_timed = estimates_.begin_run(fed_elements) || plan_.trace;
    const int steps = static_cast<int>(plan_.steps.size());
    if (estimates_.favors_threads() && !plan_.is_serial && plan_.threads->inter() > 1) {
      scheduler_.run_all(is_timed, cancelled, should_cancel);
    } else if (waiting_.has_any()) {
      waiting_.run_serially(is_timed, cancellation);
    } else if (is_timed) {
      for (int step = 0; step < steps; ++step)
        run_timed_step(frame_, step, estimates_, cancellation);
    } else {
      frame_.run_steps(0, steps, estimates_.mean_step_ns(), cancellation);
    }
    if (is_timed) estimates_.update();
    frame_.take_results(results);
  }

  void clear() {
    waiting_.clear();
    frame_.clear();
  }

 private:
  const Plan& plan_;
  Frame frame_;
  WorkEstimates estimates_;
  WaitingSteps waiting_;
  Scheduler scheduler_;
};

Runner::~Runner() {
  for (const auto& state : idle_states_) delete state.load();
}

std::unique_ptr<Runner::RunState> Runner::take_state() const {
  for (std::size_t i = 0, first = thread_number(); i < idle_states_.size(); ++i) {
    auto& place = idle_states_[(first + i) % idle_states_.size()];
    if (!place.load(std::memory_order_relaxed)) continue;
    if (RunState* state = place.exchange(nullptr)) return std::unique_ptr<RunState>(state);
  }
  return std::make_unique<RunState>(*plan_);
}

void Runner::keep_state(std::unique_ptr<RunState> state) const {
  for (std::size_t i = 0, first = thread_number(); state && i < idle_states_.size(); ++i) {
    state.reset(idle_states_[(first + i) % idle_states_.size()].exchange(state.release()));
  }
}

void Runner::run(std::span<const Tensor> feeds, std::vector<Tensor>& results,
                 const std::function<bool()>& should_cancel) const {
  const DefaultFloatMode float_mode;
  std::unique_ptr<RunState> state = take_state();
  try {
    state->run(feeds, results, should_cancel);
  } catch (...) {
    state->clear();
    keep_state(std::move(state));
    throw;
  }
  keep_state(std::move(state));
}

}  // namespace headrace

#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "executor/plan.h"

namespace headrace {

/// Runs one plan, from any number of threads at once, and keeps their state for reuse.
class Runner {
 public:
  explicit Runner(std::shared_ptr<const Plan> plan) : plan_(std::move(plan)) {}
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  const Plan& plan() const { return *plan_; }
  void run(std::span<const Tensor> feeds, std::vector<Tensor>& results,
           const std::function<bool()>& should_cancel) const;

 private:
  class RunState;
  std::unique_ptr<RunState> take_state() const;
  void keep_state(std::unique_ptr<RunState> state) const;

  std::shared_ptr<const Plan> plan_;
  // Each thread starts looking at a place of its own, so clients share no lock.
  mutable std::array<std::atomic<RunState*>, 64> idle_states_{};
};

}  // namespace headrace

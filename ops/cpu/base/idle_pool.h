#pragma once

#include <mutex>
#include <vector>

#include "core/process/fork.h"

namespace headrace::cpu {

/// The states of finished calls of a kernel, for later calls from any thread to reuse.
template <class State>
class IdlePool {
 public:
  template <class Make>
  State take(const Make& make) {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) {
      lock.unlock();
      return make();
    }
    State state = std::move(idle_.back());
    idle_.pop_back();
    return state;
  }

  /// After an error a state is not given back, and goes with whatever the unfinished call holds.
  void give_back(State state) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(state));
  }

 private:
  ForkSafeMutex mutex_;
  std::vector<State> idle_;
};

}  // namespace headrace::cpu

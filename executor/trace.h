#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <headrace/node.h>

namespace headrace {

/// When and on which thread each node of a session's main graphs ran.
class Trace {
 public:
  using Clock = std::chrono::steady_clock;

  struct Step {
    std::string name;
    std::string op;
    std::vector<std::string> origins;
    std::vector<int> predecessors;  // earlier entries of `steps()`
  };

  struct Event {
    int step;
    std::thread::id thread;
    Clock::time_point start;
    Clock::time_point end;
    double seconds() const { return std::chrono::duration<double>(end - start).count(); }
  };

  /// Plans are made one at a time, and not during a run.
  void add_step(Step step) { steps_.push_back(std::move(step)); }
  const std::vector<Step>& steps() const { return steps_; }

  void record(int step, Clock::time_point start, Clock::time_point end) {
    const std::lock_guard lock(mutex_);
    events_.push_back({step, std::this_thread::get_id(), start, end});
  }

  /// Those since the last call.
  std::vector<Event> take_events() {
    const std::lock_guard lock(mutex_);
    return std::exchange(events_, {});
  }

 private:
  std::vector<Step> steps_;
  std::mutex mutex_;
  std::vector<Event> events_;
};

}  // namespace headrace

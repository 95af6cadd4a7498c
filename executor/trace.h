#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <headrace/graph.h>

namespace headrace {

/// When and on which thread each node of a session's main graphs ran.
class Trace {
 public:
  using Clock = std::chrono::steady_clock;
  /// Shown the node of each step, in the order of `steps()`.
  using Inspector = std::function<void(const Module&, const Node&)>;

  struct Step {
    std::string name;
    std::string op;
    std::vector<std::string> origins;
    std::vector<int> predecessors;  // earlier entries of `steps()`
    bool is_in_function = false;    // so its events lie within those of a call, on the same thread
  };

  struct Event {
    int step;
    Clock::time_point start = {};
    Clock::time_point end = {};
    std::vector<Type> inputs = {};  // these two in a detailed trace, unless the step had to wait
    std::vector<Type> outputs = {};
    std::thread::id thread = std::this_thread::get_id();
    double seconds() const { return std::chrono::duration<double>(end - start).count(); }
  };

  /// An inspector makes the trace detailed: it has the types of each event, and follows calls and
  /// conditionals into their functions. Not loops, whose events would have no bound.
  explicit Trace(Inspector inspector = {}) : inspector_(std::move(inspector)) {}
  bool is_detailed() const { return inspector_ != nullptr; }

  /// Returns its place in `steps()`. Plans are made one at a time, and not during a run.
  int add_step(Step step, const Module& module, const Node& node) {
    if (inspector_) inspector_(module, node);
    steps_.push_back(std::move(step));
    return static_cast<int>(steps_.size()) - 1;
  }
  const std::vector<Step>& steps() const { return steps_; }

  void record(Event event) {
    const std::lock_guard lock(mutex_);
    events_.push_back(std::move(event));
  }

  /// Those since the last call.
  std::vector<Event> take_events() {
    const std::lock_guard lock(mutex_);
    return std::exchange(events_, {});
  }

 private:
  Inspector inspector_;
  std::vector<Step> steps_;
  std::mutex mutex_;
  std::vector<Event> events_;
};

}  // namespace headrace

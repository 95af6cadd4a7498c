#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <headrace/node.h>

namespace headrace {

/// What all iterators of one dataset node have done, without the work of its inputs.
struct StageTotals {
  explicit StageTotals(const Node& node) : name(node.name), op(node.op), origins(node.origins) {}

  const std::string name;
  const std::string op;
  const std::vector<std::string> origins;
  std::atomic<std::int64_t> elements = 0;
  std::atomic<std::int64_t> nanoseconds = 0;
};

/// The stages of a session's pipelines.
class StageProfile {
 public:
  std::shared_ptr<StageTotals> add(const Node& node) {
    const std::lock_guard lock(mutex_);
    return stages_.emplace_back(std::make_shared<StageTotals>(node));
  }
  std::vector<std::shared_ptr<StageTotals>> stages() const {
    const std::lock_guard lock(mutex_);
    return stages_;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<StageTotals>> stages_;
};

/// Gives a stage the time for which it lives, less that of timers made meanwhile on its thread.
/// With no stage the time is nobody's, which is right for waiting on another thread.
class StageTimer {
 public:
  explicit StageTimer(StageTotals* stage = nullptr) : stage_(stage) { innermost_ = this; }
  StageTimer(const StageTimer&) = delete;
  StageTimer& operator=(const StageTimer&) = delete;
  ~StageTimer() {
    const std::int64_t ns = std::chrono::nanoseconds(Clock::now() - start_).count();
    if (stage_) stage_->nanoseconds += ns - inner_ns_;
    if (outer_) outer_->inner_ns_ += ns;
    innermost_ = outer_;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static inline thread_local StageTimer* innermost_ = nullptr;

  StageTotals* stage_;
  StageTimer* outer_ = innermost_;
  Clock::time_point start_ = Clock::now();
  std::int64_t inner_ns_ = 0;
};

}  // namespace headrace

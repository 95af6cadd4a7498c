#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>

#include <headrace/datasets.h>

#include "datasets/closure.h"
#include "datasets/forwarder.h"
#include "ops/runtime/draw_order.h"

namespace headrace {

/// Throws unless `value` is positive or kAutotune.
std::int64_t positive_or_autotune(std::int64_t value, std::string_view what);

/// A running estimate of what one element costs, which all iterators of a node share.
class ElementCost {
 public:
  void record(std::chrono::nanoseconds sample);
  /// Whether work on `window` elements at a time pays for waking threads.
  bool is_worth_threads(std::int64_t window) const;

 private:
  std::atomic<std::int64_t> mean_ns_ = 100'000;  // costly until it is seen not to be
};

/// Limits how many threads of several ReadAheads work at once.
struct WorkPermits {
  explicit WorkPermits(std::int64_t count) : free(count) {}
  std::mutex mutex;
  std::condition_variable changed;
  std::int64_t free;
};

struct ReadAheadSettings {
  std::int64_t window;  // the most elements that are ready or being made, or kAutotune
  std::int64_t threads = 1;
  std::shared_ptr<ElementCost> cost;
  std::optional<Closure> function = {};  // applied to each element, on all the threads
  std::shared_ptr<WorkPermits> permits = {};
  bool orders_draws = false;  // of the function, for which `draws_once_per_call` must hold
  std::optional<std::uint64_t> site = {};  // if the function draws random numbers

  std::int64_t most_elements() const {
    constexpr std::int64_t kAutotunedWindow = 16;
    return window == kAutotune ? std::max(kAutotunedWindow, 2 * threads) : window;
  }
  bool is_worth_threads() const { return threads > 0 && cost->is_worth_threads(most_elements()); }
};

/// Gives its input's elements and errors in order, having made them on threads of its own. While
/// elements are so cheap that handing them over would cost more, the caller makes them instead.
class ReadAhead final : public Iterator {
 public:
  ReadAhead(std::unique_ptr<Iterator> input, ReadAheadSettings settings);
  ~ReadAhead() override { stop(); }

  bool has_blocks() const override { return !call_ && input_->has_blocks(); }
  /// Starts work before the first element is asked for, if it is worth threads.
  void start();

 private:
  struct Job {
    Components element;
    std::exception_ptr error;
    bool is_end = false;
    bool is_done = false;

    void transfer(Archive& archive) { archive(element, error, is_end, is_done); }
  };

  bool read(Components& element, Cancellation& cancellation) override;
  std::int64_t read_block(Components& block, std::int64_t most,
                          Cancellation& cancellation) override;
  void restart() override;
  void transfer_own(Archive& archive) override;

  // On the consumer's thread.
  bool is_on_threads();
  std::int64_t ready_count();
  bool take_job(Components& element, Cancellation& cancellation);
  void await_jobs(std::unique_lock<std::mutex>& lock, Cancellation& cancellation,
                  const std::function<bool()>& is_ready);
  void set_awaited(bool is_awaited);
  template <class Work>
  std::int64_t sampled(const Work& work);
  void pause(Cancellation& cancellation);
  void stop();

  // On the others.
  void work();
  bool can_claim() const;
  void run_job(Job& job, std::optional<ClosureCall>& call, Cancellation& cancellation);
  void take_permit();
  void return_permit();

  std::unique_ptr<Iterator> input_;  // the consumer's while there are no jobs and it is not active
  ReadAheadSettings settings_;
  std::optional<ClosureCall> call_;
  Components arguments_;
  int until_sample_ = 0;
  DrawOrder draw_order_;

  std::mutex mutex_;  // guards what follows
  std::condition_variable job_done_;
  std::condition_variable has_room_;
  std::deque<Job> jobs_;
  std::int64_t largest_bytes_ = 0;
  bool is_active_ = false;  // changed only by the consumer
  bool is_reading_ = false;
  bool has_ended_ = false;
  std::atomic<bool> is_awaited_ = false;
  std::atomic<bool> is_stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace headrace

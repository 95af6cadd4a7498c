#pragma once

#include <array>
#include <atomic>
#include <exception>

#include <headrace/kernel.h>

#include "ops/runtime/kernel_call.h"

namespace headrace {

/// A parallel loop that its owner runs and that helpers join if they arrive in time.
///
/// Unlike `tbb::parallel_for`, the owner waits neither for a place in the arena nor for a helper to
/// wake, and runs no one else's task meanwhile. So it may hold a lock, and sharing a short loop
/// costs it little. The object is reused, so a late helper may join a later loop.
class SharedLoop {
 public:
  /// Makes this thread the owner, unless another is.
  bool claim() { return !is_claimed_.exchange(true, std::memory_order_acquire); }

  /// Opens a loop for up to `threads` threads, and returns how many more helpers to send.
  int open(std::int64_t count, double total_ns, const Workers::Body& body, int threads);
  /// Works until the loop is done, gives up the claim, and rethrows any thread's error.
  void finish(Cancellation& cancellation);
  /// Called once by each helper that was sent.
  void help();
  /// Takes back helpers that `open` asked for, and that could not be sent.
  void count_out(int helpers) { helpers_sent_ -= helpers; }

 private:
  /// Each thread starts on a lane of its own, so it meets the same memory as in the last run, and
  /// then helps with the others.
  struct alignas(64) Lane {
    std::atomic<std::int64_t> next_chunk;
    std::int64_t end_chunk;
  };
  static constexpr int kMaxLanes = 64;

  void work(int first_lane, Cancellation* cancellation) noexcept;

  std::atomic<bool> is_claimed_ = false;
  std::atomic<bool> is_open_ = false;
  std::atomic<int> helpers_sent_ = 0;  // and yet to arrive
  std::atomic<int> helpers_inside_ = 0;
  std::atomic<int> next_seat_ = 0;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr error_;

  // Written only while the loop is closed and no helper is working.
  const Workers::Body* body_ = nullptr;
  std::int64_t count_ = 0;
  std::int64_t chunks_ = 0;
  std::int64_t chunk_ns_ = 0;
  int threads_ = 0;
  int lane_count_ = 0;
  std::array<Lane, kMaxLanes> lanes_{};
};

}  // namespace headrace

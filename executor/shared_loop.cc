#include "executor/shared_loop.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace headrace {
namespace {

// Small enough chunks to even out a late start and to notice cancellation, but no smaller.
constexpr double kLeastChunkNs = 2'000;
constexpr double kMostChunkNs = 1'000'000;
constexpr int kChunksPerThread = 16;

void wait_until_zero(std::atomic<int>& count) {
  // Helpers are usually within a chunk of finishing, and going to sleep takes longer than that.
  constexpr std::chrono::microseconds kPatience(100);
  if (count == 0) return;
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  for (int seen = count; seen != 0; seen = count) {
    if (std::chrono::steady_clock::now() > deadline) count.wait(seen);
  }
}

}  // namespace

int SharedLoop::open(std::int64_t count, double total_ns, const Workers::Body& body, int threads) {
  const double chunk_ns =
      std::clamp(total_ns / (threads * kChunksPerThread), kLeastChunkNs, kMostChunkNs);
  body_ = &body;
  count_ = count;
  chunks_ = std::clamp<std::int64_t>(static_cast<std::int64_t>(total_ns / chunk_ns), 1, count);
  chunk_ns_ = static_cast<std::int64_t>(total_ns) / chunks_;
  threads_ = threads;
  lane_count_ = std::min(threads, kMaxLanes);
  for (int lane = 0; lane < lane_count_; ++lane) {
    lanes_[lane].next_chunk.store(chunks_ * lane / lane_count_, std::memory_order_relaxed);
    lanes_[lane].end_chunk = chunks_ * (lane + 1) / lane_count_;
  }
  next_seat_.store(1, std::memory_order_relaxed);
  has_failed_.store(false, std::memory_order_relaxed);
  is_open_ = true;
  const int missing = std::max(0, threads - 1 - helpers_sent_);
  helpers_sent_ += missing;
  return missing;
}

void SharedLoop::work(int first_lane, Cancellation* cancellation) noexcept {
  const auto start_of = [&](std::int64_t chunk) {
    return count_ / chunks_ * chunk + std::min(chunk, count_ % chunks_);
  };
  try {
    for (int i = 0; i < lane_count_; ++i) {
      Lane& lane = lanes_[(first_lane + i) % lane_count_];
      while (!has_failed_.load(std::memory_order_relaxed)) {
        const std::int64_t chunk = lane.next_chunk.fetch_add(1, std::memory_order_relaxed);
        if (chunk >= lane.end_chunk) break;
        (*body_)(start_of(chunk), start_of(chunk + 1));
        if (cancellation) cancellation->check(chunk_ns_);
      }
    }
  } catch (...) {
    if (!has_failed_.exchange(true)) error_ = std::current_exception();
  }
}

void SharedLoop::finish(Cancellation& cancellation) {
  work(0, &cancellation);
  is_open_ = false;
  wait_until_zero(helpers_inside_);
  const std::exception_ptr error = std::exchange(error_, nullptr);
  is_claimed_.store(false, std::memory_order_release);
  if (error) std::rethrow_exception(error);
}

void SharedLoop::help() {
  --helpers_sent_;
  // Entering before looking means that the owner, who closes before it looks, cannot miss us.
  ++helpers_inside_;
  if (is_open_) {
    const int seat = next_seat_++;
    if (seat < threads_) work(seat, nullptr);
  }
  if (--helpers_inside_ == 0) helpers_inside_.notify_one();
}

}  // namespace headrace

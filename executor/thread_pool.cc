#include "executor/thread_pool.h"

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "core/process/cores.h"
#include "core/process/fork.h"
#include "executor/shared_loop.h"

namespace headrace {
namespace {

int checked_count(int count, int fallback) {
  const int limit = std::max(256, 4 * core_count());  // oneTBB starts no more than this
  if (count < 0 || count > limit)
    reject("a thread count must be from 0 to {}, not {}", limit, count);
  return count == 0 ? fallback : count;
}

/// oneTBB keeps an arena until a worker has been through it, and on a busy machine sessions can
/// come and go faster than that. Their arenas would pile up, so the latest pools are used again.
class IdlePools {
 public:
  std::unique_ptr<ThreadPool> take(std::pair<int, int> counts) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(pools_, [&](const auto& pool) {
      return pool && std::pair(pool->inter(), pool->intra()) == counts;
    });
    if (found == pools_.end()) return nullptr;
    std::rotate(found, found + 1, pools_.end());
    return std::move(pools_.back());
  }

  /// Returns the pool that has been idle longest, if it had to make room.
  std::unique_ptr<ThreadPool> put(std::unique_ptr<ThreadPool> pool) {
    const std::lock_guard lock(mutex_);
    std::ranges::rotate(pools_, pools_.end() - 1);
    return std::exchange(pools_.front(), std::move(pool));
  }

 private:
  ForkSafeMutex mutex_;
  std::array<std::unique_ptr<ThreadPool>, 8> pools_;  // the latest first
};

}  // namespace

std::shared_ptr<ThreadPool> make_thread_pool(int inter, int intra) {
  static auto& idle = *new IdlePools;  // outlives static sessions, so is never destroyed
  std::unique_ptr<ThreadPool> pool = idle.take(resolve_thread_counts(inter, intra));
  if (!pool) pool = std::make_unique<ThreadPool>(inter, intra);
  return {pool.release(), [](ThreadPool* done) { idle.put(std::unique_ptr<ThreadPool>(done)); }};
}

std::pair<int, int> resolve_thread_counts(int inter, int intra) {
  inter = checked_count(inter, core_count());
  return {inter, checked_count(intra, std::min(inter, core_count()))};
}

/// Owned by the pool and by each helper on its way, which may arrive after the pool is gone.
class ThreadPool::Loop final : public SharedLoop, private Arena::Task {
 public:
  void send_helpers(int count, Arena& arena) {
    for (; count > 0; --count) {
      ++owners_;
      if (arena.send(*this)) continue;
      --owners_;
      return count_out(count);
    }
  }
  void drop() {
    if (--owners_ == 0) delete this;
  }

 private:
  void run() noexcept override {
    help();
    drop();
  }

  std::atomic<int> owners_ = 1;
};

void ThreadPool::LoopDropper::operator()(Loop* loop) const { loop->drop(); }

ThreadPool::ThreadPool(int inter, int intra)
    : inter_(resolve_thread_counts(inter, intra).first),
      intra_(resolve_thread_counts(inter, intra).second),
      arena_(std::max(inter_, intra_)),
      loops_(intra_ > 1 ? std::max(inter_, intra_) : 0) {
  for (auto& loop : loops_) loop.reset(new Loop);
}

void ThreadPool::run(std::int64_t count, double total_ns, const Body& body,
                     Cancellation& cancellation) {
  const auto threads = static_cast<int>(std::min(
      {static_cast<double>(intra_), static_cast<double>(count), 2 * total_ns / kLeastSharedNs}));
  if (threads > 1 && arena_.has_workers()) {
    for (const auto& loop : loops_) {
      if (!loop->claim()) continue;
      loop->send_helpers(loop->open(count, total_ns, body, threads), arena_);
      return loop->finish(cancellation);
    }
  }
  // Alone, or among more loops than there are threads. Slices let a long loop be cancelled.
  constexpr double kSliceNs = 1'000'000;
  const double item_ns = total_ns / static_cast<double>(count);
  const auto slice = static_cast<std::int64_t>(kSliceNs / item_ns) + 1;
  for (std::int64_t begin = 0; begin < count; begin += slice) {
    const std::int64_t end = std::min(count, begin + slice);
    body(begin, end);
    cancellation.check(static_cast<std::int64_t>(item_ns * static_cast<double>(end - begin)));
  }
}

}  // namespace headrace

#include "executor/thread_pool.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>

#include "core/fail.h"
#include "executor/planner.h"
#include "executor/shared_loop.h"

namespace headrace {
namespace {

int checked_count(int count, int fallback) {
  const int limit = std::max(256, 4 * core_count());  // oneTBB starts no more than this
  if (count < 0 || count > limit)
    reject("a thread count must be from 0 to {}, not {}", limit, count);
  return count == 0 ? fallback : count;
}

/// oneTBB caps the whole process at the number of cores, and of several `global_control`s the
/// smallest wins. So there is one, which is only ever raised, to what all pools together need.
void add_workers(int count) {
  constexpr auto kLimit = tbb::global_control::max_allowed_parallelism;
  static std::mutex mutex;
  static int threads = 1;
  static tbb::global_control* control = nullptr;  // outlives static pools, so is never destroyed
  const std::lock_guard lock(mutex);
  threads += count;
  if (count > 0 && std::cmp_greater(threads, tbb::global_control::active_value(kLimit))) {
    delete std::exchange(control, new tbb::global_control(kLimit, threads));
  }
}

}  // namespace

int core_count() { return tbb::info::default_concurrency(); }

std::pair<int, int> resolve_thread_counts(int inter, int intra) {
  inter = checked_count(inter, core_count());
  return {inter, checked_count(intra, std::min(inter, core_count()))};
}

struct ThreadPool::Loops {
  std::vector<SharedLoop> all;
};

ThreadPool::ThreadPool(int inter, int intra)
    : inter_(resolve_thread_counts(inter, intra).first),
      intra_(resolve_thread_counts(inter, intra).second),
      arena_(std::max(inter_, intra_)),
      loops_(std::make_shared<Loops>(Loops{std::vector<SharedLoop>(std::max(inter_, intra_))})) {
  add_workers(std::max(inter_, intra_) - 1);
}

ThreadPool::~ThreadPool() { add_workers(1 - std::max(inter_, intra_)); }

void ThreadPool::run(std::int64_t count, double total_ns, const Body& body,
                     Cancellation& cancellation) {
  const auto threads = static_cast<int>(std::min(
      {static_cast<double>(intra_), static_cast<double>(count), 2 * total_ns / kLeastSharedNs}));
  for (SharedLoop& loop : loops_->all) {
    if (threads < 2) break;
    if (!loop.claim()) continue;
    for (int helpers = loop.open(count, total_ns, body, threads); helpers > 0; --helpers) {
      arena_.enqueue([keep_alive = loops_, &loop] { loop.help(); });
    }
    return loop.finish(cancellation);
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

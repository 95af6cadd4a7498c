#pragma once

#include <memory>
#include <utility>
#include <vector>

#include <headrace/kernel.h>

#include "executor/arena.h"
#include "ops/runtime/kernel_call.h"

namespace headrace {

/// One session's threads: an arena of max(inter, intra) of them, whatever the number of cores.
class ThreadPool final : public Workers {
 public:
  /// 0 stands for the number of cores, or for `intra`, the lesser of that and `inter`.
  ThreadPool(int inter, int intra);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  /// The most nodes that one run has in flight.
  int inter() const { return inter_; }
  /// The most threads that work on one kernel.
  int intra() const { return intra_; }
  Arena& arena() { return arena_; }

  void run(std::int64_t count, double total_ns, const Body& body,
           Cancellation& cancellation) override;

 private:
  class Loop;
  struct LoopDropper {
    void operator()(Loop* loop) const;
  };

  int inter_;
  int intra_;
  Arena arena_;
  std::vector<std::unique_ptr<Loop, LoopDropper>> loops_;
};

/// A pool for the caller alone, which may have served another before.
std::shared_ptr<ThreadPool> make_thread_pool(int inter, int intra);

/// The inter-op and intra-op counts, with each 0 replaced by its default. Throws past the limit.
std::pair<int, int> resolve_thread_counts(int inter, int intra);

}  // namespace headrace

#include "executor/arena.h"

#include <tuple>
#include <utility>

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include "core/process/float_mode.h"
#include "core/process/fork.h"

#ifdef HEADRACE_SANITIZE_THREAD
#include <sanitizer/tsan_interface.h>
#endif
#ifdef HEADRACE_SANITIZE_ADDRESS
#include <sanitizer/lsan_interface.h>
#endif

namespace headrace {
namespace {

// ThreadSanitizer cannot see into oneTBB's library. So this file is built without it, and tells it
// of the order that oneTBB promises, and of no more.
#ifdef HEADRACE_SANITIZE_THREAD
void hand_over(void* token) { __tsan_release(token); }
void take_over(void* token) { __tsan_acquire(token); }
#else
void hand_over(void* /*token*/) {}
void take_over(void* /*token*/) {}
#endif

constexpr int kNeverStarted = -1;
constinit std::atomic<int> forks_when_started = kNeverStarted;

/// Whether oneTBB counts on threads, and may hold locks, that a fork has left behind.
bool is_stranded() {
  const int forks = forks_when_started;
  return forks != kNeverStarted && forks != fork_count();
}

bool start_unless_stranded() {
  if (forks_when_started == kNeverStarted) forks_when_started = fork_count();
  return !is_stranded();
}

/// oneTBB caps the whole process at the number of cores, and of several `global_control`s the
/// smallest wins. So there is one, which is only ever raised, to what all arenas together need.
void add_workers(int count) {
  constexpr auto kLimit = tbb::global_control::max_allowed_parallelism;
  static auto& mutex = *new ForkSafeMutex;
  static int threads = 1;
  static tbb::global_control* control = nullptr;  // outlives static arenas, so is never destroyed
  const std::lock_guard lock(mutex);
  if (count > 0 && std::cmp_greater(threads + count, tbb::global_control::active_value(kLimit)))
    delete std::exchange(control, new tbb::global_control(kLimit, threads + count));
  threads += count;
}

class TaskGroup final : public Arena::Group {
 public:
  void spawn(Arena::Task& task) override {
    hand_over(&task);
    tasks_.run([this, &task] {
      take_over(&task);
      const DefaultFloatMode float_mode;
      task.run();
      hand_over(this);
    });
  }
  void wait() override {
    tasks_.wait();
    take_over(this);
  }

 private:
  tbb::task_group tasks_;
};

}  // namespace

struct Arena::Workers {
  // A caller that found no reserved place would have its work moved to a worker, and wait for one.
  explicit Workers(int threads) : arena(2 * threads - 1, threads) {}
  tbb::task_arena arena;
};

Arena::Arena(int threads) : threads_(threads) {
  if (threads < 2 || is_stranded()) return;
  workers_ = std::make_unique<Workers>(threads);
  add_workers(threads - 1);
}

Arena::~Arena() {
  if (is_stranded()) std::ignore = workers_.release();
  if (workers_) add_workers(1 - threads_);
}

bool Arena::has_workers() const { return workers_ && !is_stranded(); }

bool Arena::send(Task& task) noexcept {
  if (!workers_ || !start_unless_stranded()) return false;
#ifdef HEADRACE_SANITIZE_ADDRESS
  __lsan_ignore_object(&task);  // at exit it may still be queued, where LeakSanitizer cannot look
#endif
  try {
    hand_over(&task);
    workers_->arena.enqueue([&task] {
      take_over(&task);
      const DefaultFloatMode float_mode;
      task.run();
    });
    return true;
  } catch (const std::exception&) {  // out of memory, or of threads
    return false;
  }
}

bool Arena::enter(Caller& caller) {
  if (!workers_ || !start_unless_stranded()) return false;
  const auto leave = [](std::atomic<int>* count) { --*count; };
  const std::unique_ptr<std::atomic<int>, decltype(leave)> counted(&caller_count_);
  if (++caller_count_ > threads_) return false;
  workers_->arena.execute([&] {
    const DefaultFloatMode float_mode;  // oneTBB has set the mode of the arena's first user
    TaskGroup group;
    caller.run_with(group);
  });
  return true;
}

}  // namespace headrace

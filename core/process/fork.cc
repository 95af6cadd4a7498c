#include "core/process/fork.h"

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#include <pthread.h>

#include "core/process/entropy.h"

namespace headrace {

/// Every ForkSafeMutex of the process.
class MutexList {
 public:
  void add(ForkSafeMutex& added) {
    const std::lock_guard lock(mutex_);
    added.next_ = first_;
    if (first_) first_->previous_ = &added;
    first_ = &added;
  }

  void remove(ForkSafeMutex& removed) {
    const std::lock_guard lock(mutex_);
    (removed.previous_ ? removed.previous_->next_ : first_) = removed.next_;
    if (removed.next_) removed.next_->previous_ = removed.previous_;
  }

  /// Takes all or none at each try, since a holder of one may need any other to finish.
  void lock_all() {
    for (;; std::this_thread::yield()) {
      mutex_.lock();
      ForkSafeMutex* next = first_;
      while (next && next->try_lock()) next = next->next_;
      if (!next) return;
      unlock_before(next);
    }
  }

  void unlock_all() { unlock_before(nullptr); }

 private:
  void unlock_before(const ForkSafeMutex* end) {
    for (ForkSafeMutex* next = first_; next != end; next = next->next_) next->unlock();
    mutex_.unlock();
  }

  std::mutex mutex_;
  ForkSafeMutex* first_ = nullptr;
};

namespace {

constinit MutexList fork_safe_mutexes;
constinit int forks_so_far = 0;
constinit std::uint64_t salt_of_fork = 0;

constinit std::atomic<int> threads_with_barriers = 0;
constinit std::atomic<int> threads_forking = 0;
thread_local int barrier_depth = 0;

void wait_for_zero(const std::atomic<int>& count) {
  while (count != 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
}

/// A fork that is waiting goes first, or threads that plan in turn could hold it up for ever.
void raise_barrier() {
  for (++threads_with_barriers; threads_forking != 0; ++threads_with_barriers) {
    --threads_with_barriers;
    wait_for_zero(threads_forking);
  }
}

void before_fork() {
  ++threads_forking;
  if (barrier_depth > 0) --threads_with_barriers;
  wait_for_zero(threads_with_barriers);
  fork_safe_mutexes.lock_all();
}

void after_fork_in_parent() {
  fork_safe_mutexes.unlock_all();
  if (barrier_depth > 0) ++threads_with_barriers;
  --threads_forking;
}

void after_fork_in_child() {
  ++forks_so_far;
  salt_of_fork = unpredictable_seed();
  fork_safe_mutexes.unlock_all();
  threads_with_barriers = barrier_depth > 0 ? 1 : 0;
  threads_forking = 0;
}

[[gnu::constructor]] void watch_forks() {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

}  // namespace

int fork_count() { return forks_so_far; }
std::uint64_t fork_salt() { return salt_of_fork; }

ForkBarrier::ForkBarrier() {
  if (barrier_depth++ == 0) raise_barrier();
}
ForkBarrier::~ForkBarrier() {
  if (--barrier_depth == 0) --threads_with_barriers;
}

ForkBarrier::Pause::Pause() : depth_(std::exchange(barrier_depth, 0)) {
  if (depth_ > 0) --threads_with_barriers;
}
ForkBarrier::Pause::~Pause() {
  if (depth_ > 0) raise_barrier();
  barrier_depth = depth_;
}

ForkSafeMutex::ForkSafeMutex() { fork_safe_mutexes.add(*this); }
ForkSafeMutex::~ForkSafeMutex() { fork_safe_mutexes.remove(*this); }

}  // namespace headrace

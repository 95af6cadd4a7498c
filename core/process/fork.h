#pragma once

#include <cstdint>
#include <mutex>

// A forked process has only the thread that forked, while a pipeline's threads work on unseen.
namespace headrace {

/// How many forks lead to this process. What has threads is useless once this has changed.
int fork_count();

/// 0 in a process that no fork leads to, and otherwise a random number of this process's own.
std::uint64_t fork_salt();

/// `fork` waits until no other thread has one of these. It is for building and planning, which take
/// plain locks and fill tables on first use. Do not make the outermost one with a lock held.
class ForkBarrier {
 public:
  ForkBarrier();
  ForkBarrier(const ForkBarrier&) = delete;
  ForkBarrier& operator=(const ForkBarrier&) = delete;
  ~ForkBarrier();

  /// Lifts this thread's barriers, while it may wait for something that the forking thread holds.
  class Pause {
   public:
    Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();

   private:
    int depth_;
  };
};

/// A mutex that `fork` waits for, so that the child finds it free and its data whole. It is for
/// state that outlives a run, and must not be held while waiting for another run.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex();
  ForkSafeMutex(const ForkSafeMutex&) = delete;
  ForkSafeMutex& operator=(const ForkSafeMutex&) = delete;
  ~ForkSafeMutex();

 private:
  friend class MutexList;
  ForkSafeMutex* previous_ = nullptr;
  ForkSafeMutex* next_ = nullptr;
};

}  // namespace headrace

#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <vector>

#include "ops/runtime/function_runtime.h"

namespace headrace {

/// Whether the function's only effects are assertions and seeded draws, at most one from each
/// stream in a call.
bool draws_once_per_call(const FunctionRef& function, FunctionRuntime& functions);

/// Lets calls of such a function overlap and still get the numbers that they would one by one. A
/// draw waits until each earlier call has made its own from that stream, or has ended without.
class DrawOrder {
 public:
  /// One call's place in the order, which is that of construction. It is its thread's while it
  /// lives.
  class Turn {
   public:
    explicit Turn(DrawOrder& order);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    friend class DrawOrder;
    DrawOrder& order_;
    std::list<std::vector<const void*>>::iterator drawn_;
  };

  /// Lives while its thread draws from a stream. Without a turn, it does nothing.
  class Draw {
   public:
    explicit Draw(const void* stream);

   private:
    std::unique_lock<std::mutex> lock_;
  };

 private:
  static constinit thread_local const Turn* current_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<std::vector<const void*>> calls_;  // that have not ended, with the streams drawn from
};

}  // namespace headrace

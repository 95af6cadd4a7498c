#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/process/fork.h"
#include "ops/runtime/holder.h"
#include "ops/runtime/waiting.h"

namespace headrace {

/// The state of a `FIFOQueueV2`. Requests are served in the order of their arrival, by whichever
/// thread makes that possible, so none of these functions waits. Thread-safe.
class FifoQueue final : public Container {
 public:
  static constexpr std::string_view kKind = "a queue";
  using Item = std::vector<Tensor>;  // one element's components

  struct Spec {
    std::vector<DType> dtypes;
    std::vector<Shape> shapes;  // none if the components may have any
    std::int64_t capacity;      // negative for no limit
    bool operator==(const Spec& other) const = default;
  };

  /// Belongs to the queue from `submit` until it is done or withdrawn.
  struct Request {
    /// A plain close waits its turn among the enqueues. The other cancels them.
    enum class Kind : std::uint8_t { kEnqueue, kClose, kCloseNow, kDequeue, kDequeueUpTo };

    Kind kind = Kind::kEnqueue;
    std::size_t count = 0;    // the elements that are wanted, or that have been enqueued so far
    std::vector<Item> items;  // to be enqueued, or dequeued so far
    std::optional<Error> error;
    std::atomic<bool> is_done = false;
    Wakeup* wakeup = nullptr;  // set only if it had to wait
  };

  FifoQueue(std::string name, Spec spec) : name(std::move(name)), spec(std::move(spec)) {}

  void submit(Request& request, Wakeup& wakeup);
  /// Must be called before a submitted request, or its Wakeup, is destroyed. What a dequeue still
  /// holds goes back to the front.
  void withdraw(Request& request);

  std::size_t size() const;
  bool is_closed() const;
  void list_handles(std::vector<Tensor>& handles) const override;

  const std::string name;
  const Spec spec;

 private:
  // These need the mutex.
  void serve();
  /// Each returns whether the request is done.
  bool advance_producer(Request& request);
  bool advance_consumer(Request& request);
  void put_back(Request& request);

  mutable ForkSafeMutex mutex_;
  std::deque<Item> items_;
  std::deque<Request*> producers_;
  std::deque<Request*> consumers_;
  bool is_closed_ = false;
};

}  // namespace headrace

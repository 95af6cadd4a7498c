#include "ops/runtime/fifo_queue.h"

#include <iterator>
#include <utility>

#include "ops/runtime/resources.h"

namespace headrace {
namespace {

using QueueRequestKind = FifoQueue::Request::Kind;

bool takes_from_queue(const FifoQueue::Request& request) {
  return request.kind == QueueRequestKind::kDequeue ||
         request.kind == QueueRequestKind::kDequeueUpTo;
}

void complete_first_request(std::deque<FifoQueue::Request*>& line) {
  FifoQueue::Request& request = *line.front();
  line.pop_front();
  request.is_done = true;
  if (request.wakeup) request.wakeup->notify();
}

}  // namespace

void FifoQueue::submit(Request& request, Wakeup& wakeup) {
  const auto lock = lock_resource(mutex_);
  if (request.kind == Request::Kind::kCloseNow) {
    is_closed_ = true;
    request.is_done = true;
  } else {
    (takes_from_queue(request) ? consumers_ : producers_).push_back(&request);
  }
  serve();
  if (!request.is_done) request.wakeup = &wakeup;
}

void FifoQueue::withdraw(Request& request) {
  const bool holds_items = takes_from_queue(request) && !request.wakeup && !request.items.empty();
  if (!request.wakeup && request.is_done && !holds_items) return;
  // Taken for a finished request too, since its server may still be waking it.
  const auto lock = lock_resource(mutex_);
  std::erase(takes_from_queue(request) ? consumers_ : producers_, &request);
  if (takes_from_queue(request) && !request.items.empty()) {
    if (!consumers_.empty()) put_back(*consumers_.front());  // it took later elements
    put_back(request);
  }
  serve();
}

void FifoQueue::list_handles(std::vector<Tensor>& handles) const {
  if (std::ranges::none_of(spec.dtypes, is_handle)) return;
  const std::lock_guard lock(mutex_);
  for (const Item& item : items_) append_handles(item, handles);
}

std::size_t FifoQueue::size() const {
  const auto lock = lock_resource(mutex_);
  return items_.size();
}

bool FifoQueue::is_closed() const {
  const auto lock = lock_resource(mutex_);
  return is_closed_;
}

void FifoQueue::serve() {
  // Consumers make room for producers, who may then have more for consumers.
  for (bool has_made_room = true; has_made_room;) {
    while (!producers_.empty() && advance_producer(*producers_.front()))
      complete_first_request(producers_);
    const std::size_t size_before = items_.size();
    while (!consumers_.empty() && advance_consumer(*consumers_.front()))
      complete_first_request(consumers_);
    has_made_room = items_.size() < size_before;
  }
}

bool FifoQueue::advance_producer(Request& request) {
  const bool closes = request.kind == Request::Kind::kClose;
  if (is_closed_) {
    request.error.emplace(ErrorCode::kCancelled,
                          fmt::format("queue '{}' is {}closed", name, closes ? "already " : ""));
    return true;
  }
  is_closed_ = closes;
  while (request.count < request.items.size()) {
    if (spec.capacity >= 0 && std::ssize(items_) >= spec.capacity) return false;
    items_.push_back(std::move(request.items[request.count++]));
  }
  return true;
}

bool FifoQueue::advance_consumer(Request& request) {
  // It takes what there is, since it may want more than the queue can hold.
  while (request.items.size() < request.count && !items_.empty()) {
    request.items.push_back(std::move(items_.front()));
    items_.pop_front();
  }
  if (request.items.size() == request.count) return true;
  if (!is_closed_) return false;
  if (request.kind == Request::Kind::kDequeueUpTo && !request.items.empty()) return true;
  put_back(request);
  request.error.emplace(
      ErrorCode::kOutOfRange,
      fmt::format(
          "queue '{}' is closed and has insufficient elements (requested {}, current size {})",
          name, request.count, items_.size()));
  return true;
}

void FifoQueue::put_back(Request& request) {
  items_.insert(items_.begin(), std::make_move_iterator(request.items.begin()),
                std::make_move_iterator(request.items.end()));
  request.items.clear();
}

}  // namespace headrace

#include "ops/runtime/draw_order.h"

#include <algorithm>
#include <set>

#include <headrace/analysis.h>
#include <headrace/effects.h>

#include "ops/runtime/random_streams.h"

namespace headrace {

constinit thread_local const DrawOrder::Turn* DrawOrder::current_ = nullptr;

// Each call site of a seeded node has a stream of its own, so only a loop can draw twice from one.
bool draws_once_per_call(const FunctionRef& function, FunctionRuntime& functions) {
  std::set<std::string> seen = {function.name};
  for (std::vector pending = {function.name}; !pending.empty();) {
    const Graph& body = functions.body({pending.back()});
    pending.pop_back();
    for (const Node* node : body.nodes()) {
      const bool is_plain_draw = is_random_op(*node) && !node->attrs.contains(kSettledAttr);
      if (node->has(kStateful) && !is_plain_draw && !only_calls(*node) && node->op != "Assert")
        return false;
      for (const std::string& callee : called_functions(*node)) {
        if (!only_calls(*node) && !functions.prepare({callee})->is_pure()) return false;
        if (seen.insert(callee).second) pending.push_back(callee);
      }
    }
  }
  return true;
}

DrawOrder::Turn::Turn(DrawOrder& order) : order_(order) {
  const std::lock_guard lock(order.mutex_);
  drawn_ = order.calls_.emplace(order.calls_.end());
  current_ = this;
}

DrawOrder::Turn::~Turn() {
  current_ = nullptr;
  const std::lock_guard lock(order_.mutex_);
  order_.calls_.erase(drawn_);
  order_.changed_.notify_all();
}

// The earliest call never waits, and ends when it is cancelled, so this needs no cancelling.
DrawOrder::Draw::Draw(const void* stream) {
  if (!current_) return;
  DrawOrder& order = current_->order_;
  lock_ = std::unique_lock(order.mutex_);
  order.changed_.wait(lock_, [&] {
    return std::all_of(order.calls_.begin(), current_->drawn_,
                       [&](const auto& drawn) { return std::ranges::count(drawn, stream) > 0; });
  });
  current_->drawn_->push_back(stream);
  order.changed_.notify_all();
}

}  // namespace headrace

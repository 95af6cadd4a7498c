#include "ops/runtime/random_scope.h"

#include <ranges>

namespace headrace {
namespace {

std::uint64_t draw_logged_order(OrderLog& log) {
  std::uint64_t back = log.unread--;
  for (const auto& [first, length] : std::views::reverse(log.runs)) {
    if (back <= length) return first + length - back;
    back -= length;
  }
  return 0;
}

}  // namespace

constinit thread_local RandomScope::Place RandomScope::current_;

std::uint64_t StreamPositions::advance(std::uint64_t stream, std::uint64_t path,
                                       std::uint64_t count) {
  const std::lock_guard lock(mutex_);
  std::uint64_t& position = table_[{stream, path}];
  return std::exchange(position, position + count);
}

StreamPositions::Table StreamPositions::table() const {
  const std::lock_guard lock(mutex_);
  return table_;
}

void StreamPositions::reset(Table table) {
  const std::lock_guard lock(mutex_);
  table_.swap(table);
}

void RandomScope::split(std::optional<std::uint64_t> site, std::optional<RandomStrand>& strand) {
  if (!site || !current_.strand) return;
  RandomStrand& parent = *current_.strand;
  const std::uint64_t stage = derived_seed(derived_seed(parent.key, current_.path), *site);
  strand.emplace(derived_seed(stage, parent.positions.advance(*site, current_.path, 1)));
}

std::uint64_t RandomScope::draw_order(OrderCount& drawn) {
  RandomScope* scope = current_.scope;
  if (!scope || !scope->order_logs.contains(&drawn)) return drawn++;
  const std::lock_guard lock(scope->orders_mutex_);
  OrderLog& log = scope->order_logs.at(&drawn);
  if (log.unread > 0) return draw_logged_order(log);
  const std::uint64_t index = log.next ? (*log.next)++ : drawn++;
  if (drawn <= index) drawn = index + 1;
  if (log.runs.empty() || log.runs.back().first + log.runs.back().second != index)
    log.runs.emplace_back(index, 0);
  ++log.runs.back().second;
  return index;
}

}  // namespace headrace

#include "datasets/iterator.h"

#include <optional>

#include "core/fail.h"
#include "datasets/forwarder.h"

namespace headrace {

bool Iterator::next_indirectly(Components& element, Cancellation& cancellation) {
  if (!totals_) return take_held_or_read(element, cancellation);
  const StageTimer timer(totals_.get());
  const bool has_element = take_held_or_read(element, cancellation);
  totals_->elements += has_element ? 1 : 0;
  return has_element;
}

std::int64_t Iterator::next_block(Components& block, std::int64_t most,
                                  Cancellation& cancellation) {
  std::optional<StageTimer> timer;
  if (totals_) timer.emplace(totals_.get());
  const std::int64_t rows = has_held() ? stack_elements(block, most, cancellation)
                                       : read_block(block, most, cancellation);
  if (totals_) totals_->elements += rows;
  return rows;
}

void Iterator::rewind() {
  if (held_) held_->outcomes.clear();
  restart();
}

void Iterator::pass_over(std::int64_t count, Cancellation& cancellation) {
  for (Components dropped; count > 0;) {
    std::int64_t rows = 1;
    try {
      rows = Demand{dropped, has_blocks() ? count : 0, cancellation}.pass_to(*this);
    } catch (const Error& error) {
      if (!belongs_to_element(error)) throw;
    }
    if (rows == 0) {
      fail(ErrorCode::kFailedPrecondition,
           "the data ends {} elements before the place that the state has: has it changed?", count);
    }
    count -= rows;
    cancellation.check(kElementNs * rows);
  }
}

void Iterator::transfer(Archive& archive) {
  transfer_own(archive);
  if (!archive.agree(has_held())) return;
  if (!held_) held_ = std::make_unique<Held>();
  archive(held_->outcomes);
}

std::int64_t Iterator::read_block(Components& block, std::int64_t most,
                                  Cancellation& cancellation) {
  return stack_elements(block, is_prompt_ ? most : 1, cancellation);
}

bool Iterator::take_held_or_read(Components& element, Cancellation& cancellation) {
  if (!has_held()) return read(element, cancellation);
  Outcome outcome = std::move(held_->outcomes.front());
  held_->outcomes.pop_front();
  if (outcome.error) std::rethrow_exception(outcome.error);
  element = std::move(outcome.element);
  return true;
}

void Iterator::hold_rows(const Components& block, std::int64_t rows) {
  BlockCursor cursor;
  cursor.block() = block;
  cursor.start(rows);
  for (std::int64_t row = 0; row < rows; ++row) {
    Components element;
    cursor.take_element(element);
    held_->outcomes.insert(held_->outcomes.begin() + row, {std::move(element)});
  }
}

std::int64_t Iterator::stack_elements(Components& block, std::int64_t most,
                                      Cancellation& cancellation) {
  if (!held_) held_ = std::make_unique<Held>();
  Components& element = held_->element;
  if (!take_held_or_read(element, cancellation)) return 0;
  most = std::min(most, 1 + kMostBlockBytes / (1 + bytes_held(element)));
  if (most == 1) {
    block.swap(element);
    make_block_of_one(block);
    return 1;
  }
  BlockBuilder builder(block, most);
  builder.add_element(element);
  try {
    for (std::int64_t bytes = 0; builder.rows() < most && bytes < kMostBlockBytes;) {
      if (!take_held_or_read(element, cancellation)) break;
      bytes += bytes_held(element);
      if (builder.add_element(element)) continue;
      held_->outcomes.push_front({element});
      break;
    }
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kCancelled) {  // which belongs to this call, not to an element
      hold_rows(block, builder.rows());
      throw;
    }
    held_->outcomes.push_front({{}, std::current_exception()});
  }
  return builder.finish();
}

}  // namespace headrace

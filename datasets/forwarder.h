#pragma once

#include <algorithm>
#include <limits>

#include "datasets/iterator.h"

namespace headrace {

inline constexpr std::int64_t kNoLimit = std::numeric_limits<std::int64_t>::max();

/// A consumer's call for an element or for a block.
struct Demand {
  Components& result;
  std::int64_t most_rows;  // 0 for an element
  Cancellation& cancellation;

  bool is_for_block() const { return most_rows > 0; }
  /// Returns how many elements `source` gave, which is at most `limit`.
  std::int64_t pass_to(Iterator& source, std::int64_t limit = kNoLimit) const {
    return is_for_block() ? source.next_block(result, std::min(most_rows, limit), cancellation)
                          : std::int64_t{source.next(result, cancellation)};
  }
  /// The same for a cursor, which must have a row left.
  std::int64_t pass_to(BlockCursor& rows) const {
    if (is_for_block()) return rows.take_block(result, most_rows);
    rows.take_element(result);
    return 1;
  }
};

/// A stage that treats elements and blocks alike.
class Forwarder : public Iterator {
 protected:
  /// Returns how many elements it gave, or 0 at the end.
  virtual std::int64_t forward(const Demand& demand) = 0;

  bool read(Components& element, Cancellation& cancellation) final {
    return forward({element, 0, cancellation}) > 0;
  }
  std::int64_t read_block(Components& block, std::int64_t most, Cancellation& cancellation) final {
    return forward({block, most, cancellation});
  }
};

/// For a stage that never starts its input.
class Nothing final : public Forwarder {
  std::int64_t forward(const Demand& /*demand*/) override { return 0; }
  void restart() override {}
  void transfer_own(Archive& /*archive*/) override {}
};

/// Whether an error is an element's own. The others belong to the call, and are never held back.
inline bool belongs_to_element(const Error& error) {
  return error.code() != ErrorCode::kCancelled && error.code() != ErrorCode::kInternal;
}

}  // namespace headrace

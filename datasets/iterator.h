#pragma once

#include <deque>
#include <exception>
#include <memory>

#include <headrace/kernel.h>

#include "datasets/blocks.h"
#include "datasets/deep_chains.h"
#include "datasets/state/archive.h"
#include "ops/runtime/stage_profile.h"

namespace headrace {

/// What passing one element on counts as, in a loop that must stay open to cancellation.
inline constexpr std::int64_t kElementNs = 30;

/// An element, or the error in its place.
struct Outcome {
  Components element;
  std::exception_ptr error = nullptr;

  void transfer(Archive& archive) { archive(element, error); }
};

/// A position in a dataset, used by one thread at a time. An error does not end it: the next call
/// goes on from the next element of the stage's input. Elements and blocks may be asked for in any
/// mixture, and the sequence of elements and errors is the same.
class Iterator {
 public:
  virtual ~Iterator() = default;

  /// Returns false at the end, and from then on. The element borrows nothing.
  bool next(Components& element, Cancellation& cancellation) {
    return totals_ || has_held() ? next_indirectly(element, cancellation)
                                 : read(element, cancellation);
  }

  /// From 1 to `most` elements, or 0 at the end. The first is got as by `next`, errors included;
  /// the others only where nobody could tell that they were read early. The block may borrow
  /// memory, which is valid until the next call.
  std::int64_t next_block(Components& block, std::int64_t most, Cancellation& cancellation);

  /// Starts another epoch, as a new iterator of the same dataset would.
  void rewind();

  /// Reads and drops that many elements and errors, which it has given before. Throws if it ends.
  void pass_over(std::int64_t count, Cancellation& cancellation);

  /// Saves its position and that of its inputs, or loads them into a new iterator.
  void transfer(Archive& archive);

  /// Whether `next_block` is much cheaper than `next` for each element.
  virtual bool has_blocks() const { return false; }

 protected:
  virtual bool read(Components& element, Cancellation& cancellation) = 0;
  /// By default, stacks elements if the dataset is prompt, and otherwise gives one.
  virtual std::int64_t read_block(Components& block, std::int64_t most, Cancellation& cancellation);
  virtual void restart() = 0;
  /// Any change to what this stores needs a new kSnapshotVersion.
  virtual void transfer_own(Archive& archive) = 0;

  /// A block of what `read` gives. An error or an element of another shape is held for later.
  std::int64_t stack_elements(Components& block, std::int64_t most, Cancellation& cancellation);

  /// Null unless the session is profiled. For a StageTimer on a thread of the stage's own.
  StageTotals* totals() const { return totals_.get(); }

 private:
  friend class Dataset;
  friend struct DeleteInTurn<Iterator>;
  struct Held {
    std::deque<Outcome> outcomes;
    Components element;
  };

  bool has_held() const { return held_ && !held_->outcomes.empty(); }
  bool next_indirectly(Components& element, Cancellation& cancellation);
  bool take_held_or_read(Components& element, Cancellation& cancellation);
  void hold_rows(const Components& block, std::int64_t rows);

  bool is_prompt_ = false;
  std::shared_ptr<StageTotals> totals_;
  std::unique_ptr<Held> held_;  // made on first use
  Iterator* next_deleted_ = nullptr;
};

}  // namespace headrace

#pragma once

#include <span>
#include <vector>

#include "datasets/blocks.h"

namespace headrace {

/// Holds elements in numbered slots. While they are small, of one shape and arrive in blocks, each
/// component is one array, so that moving an element is moving a few bytes.
class ElementStore {
 public:
  using Slots = std::span<const std::int64_t>;

  /// Append the slots that they used to `slots`. `add_element` leaves any value in `element`.
  void add_element(Components& element, std::vector<std::int64_t>& slots);
  void add_block(const Components& block, std::int64_t rows, std::vector<std::int64_t>& slots);

  bool is_in_columns() const { return !columns_.empty(); }

  /// These free the slots. A block can be taken only from columns.
  void take_element(std::int64_t slot, Components& element);
  void take_block(Slots slots, Components& block);

  void clear();

  /// Saves the elements in `slots` from `first` on, or loads them and appends their slots.
  void transfer(Archive& archive, std::vector<std::int64_t>& slots, std::size_t first);

 private:
  /// How many slots there will be once `count` more are in use.
  std::int64_t slots_after(std::int64_t count) const;
  Slots claim(std::int64_t count, std::vector<std::int64_t>& slots);
  bool fits_columns(const Components& block) const;
  void take_rows(Slots slots, int first_axis, Components& parts);
  void leave_columns();

  Components columns_;
  std::vector<Components> elements_;  // in place of the columns
  std::vector<std::int64_t> free_;
  std::int64_t slot_count_ = 0;
};

}  // namespace headrace

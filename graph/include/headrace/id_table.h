#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace headrace {

/// A hash table of ids whose keys are kept elsewhere, as a node's name is. At eight bytes a slot
/// and no allocation for an entry, a look-up in a large graph costs one cache miss, where
/// std::unordered_map's costs three. Boost has no flat table before 1.81.
class IdTable {
 public:
  static constexpr int kNone = -1;
  /// Only the upper half of a hash is used. A product with this brings all its bits up there.
  static constexpr std::size_t kOddMultiplier = 0x9e3779b97f4a7c15;

  int size() const { return size_; }

  void reserve(std::size_t count) {
    if (2 * count <= slots_.size()) return;
    const std::size_t capacity = std::bit_ceil(std::max<std::size_t>(2 * count, 8));
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(capacity))) {
      if (slot.id != kNone) place(slot);
    }
  }

  void insert(std::size_t hash, int id) {
    reserve(static_cast<std::size_t>(size_) + 1);
    place({tag_of(hash), id});
    ++size_;
  }

  /// An id that was inserted with this hash and that `matches` accepts, or kNone.
  template <class Matches>
  int find(std::size_t hash, const Matches& matches) const {
    if (slots_.empty()) return kNone;
    const std::uint32_t tag = tag_of(hash);
    for (std::size_t at = wrapped(tag);; at = wrapped(at + 1)) {
      const Slot& slot = slots_[at];
      if (slot.id == kNone || (slot.tag == tag && matches(slot.id))) return slot.id;
    }
  }

  /// The id must have been inserted with this hash.
  void erase(std::size_t hash, int id) {
    std::size_t gap = wrapped(tag_of(hash));
    while (slots_[gap].id != id) gap = wrapped(gap + 1);
    // A search ends at an empty slot, so the entries that were placed past this one move up.
    for (std::size_t at = wrapped(gap + 1); slots_[at].id != kNone; at = wrapped(at + 1)) {
      if (wrapped(at - slots_[at].tag) < wrapped(at - gap)) continue;
      slots_[gap] = slots_[at];
      gap = at;
    }
    slots_[gap] = {};
    --size_;
  }

  /// Starts to load the slot of a hash that is soon to be looked up.
  void prefetch(std::size_t hash) const {
    if (!slots_.empty()) __builtin_prefetch(&slots_[wrapped(tag_of(hash))]);
  }

 private:
  struct Slot {
    std::uint32_t tag = 0;
    int id = kNone;
  };

  static std::uint32_t tag_of(std::uint64_t hash) { return static_cast<std::uint32_t>(hash >> 32); }
  std::size_t wrapped(std::size_t place) const { return place & (slots_.size() - 1); }

  void place(const Slot& slot) {
    std::size_t at = wrapped(slot.tag);
    while (slots_[at].id != kNone) at = wrapped(at + 1);
    slots_[at] = slot;
  }

  std::vector<Slot> slots_;  // a power of two of them, at most half full
  int size_ = 0;
};

}  // namespace headrace

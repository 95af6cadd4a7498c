#include "datasets/element_store.h"

#include <algorithm>
#include <numeric>

#include "core/dispatch.h"
#include "core/elements.h"
#include "datasets/state/archive.h"

namespace headrace {
namespace {

void scatter_to_slots(const Tensor& block, ElementStore::Slots slots, Tensor& column) {
  const std::int64_t width = block.size() / std::ssize(slots);
  dispatch_storage(block.dtype(), [&]<class T>() {
    const T* from = static_cast<const T*>(block.data());
    T* const to = static_cast<T*>(column.mutable_data());
    if (width == 1) {
      for (const std::int64_t slot : slots) to[slot] = *from++;
    } else {
      for (const std::int64_t slot : slots)
        std::copy_n(std::exchange(from, from + width), width, to + slot * width);
    }
  });
}

void gather_from_slots(Tensor& column, ElementStore::Slots slots, Tensor& block) {
  const std::int64_t width = block.size() / std::ssize(slots);
  dispatch_storage(block.dtype(), [&]<class T>() {
    T* const from = static_cast<T*>(column.mutable_data());
    T* to = static_cast<T*>(block.mutable_data());
    if (width == 1) {
      for (const std::int64_t slot : slots) *to++ = std::move(from[slot]);
    } else {
      for (const std::int64_t slot : slots)
        to = std::move(from + slot * width, from + (slot + 1) * width, to);
    }
  });
}

Tensor copy_of_slots(const Tensor& column, ElementStore::Slots slots) {
  const DType dtype = column.dtype();
  Shape shape = column.shape();
  const std::int64_t width = column.size() / std::exchange(shape[0], std::ssize(slots));
  Tensor block(dtype, shape);
  for (std::int64_t row = 0; row < std::ssize(slots); ++row) {
    copy_elements(dtype, element_at(column.data(), dtype, slots[row] * width),
                  element_at(block.mutable_data(), dtype, row * width), width);
  }
  return block;
}

}  // namespace

std::int64_t ElementStore::slots_after(std::int64_t count) const {
  return slot_count_ + std::max<std::int64_t>(0, count - std::ssize(free_));
}

/// The room for them must have been made, so that running out of memory leaves no slot without any.
ElementStore::Slots ElementStore::claim(std::int64_t count, std::vector<std::int64_t>& slots) {
  slots.resize(slots.size() + count);
  const std::int64_t reused = std::min(count, std::ssize(free_));
  const auto fresh = std::copy(free_.end() - reused, free_.end(), slots.end() - count);
  free_.erase(free_.end() - reused, free_.end());
  std::iota(fresh, slots.end(), slot_count_);
  slot_count_ += count - reused;
  return Slots(slots).last(count);
}

void ElementStore::add_element(Components& element, std::vector<std::int64_t>& slots) {
  if (is_in_columns()) leave_columns();
  elements_.resize(slots_after(1));
  elements_[claim(1, slots)[0]].swap(element);
}

bool ElementStore::fits_columns(const Components& block) const {
  return std::ranges::equal(block, columns_, [](const Tensor& part, const Tensor& column) {
    return part.dtype() == column.dtype() &&
           std::ranges::equal(std::span(part.shape()).subspan(1),
                              std::span(column.shape()).subspan(1));
  });
}

void ElementStore::add_block(const Components& block, std::int64_t rows,
                             std::vector<std::int64_t>& slots) {
  constexpr std::int64_t kLargeBytes = 4 << 10;  // cheaper to keep whole than to copy twice
  if (slot_count_ == 0 && !fits_columns(block) && bytes_held(block) < rows * kLargeBytes) {
    columns_.clear();
    for (const Tensor& part : block) columns_.emplace_back(part.dtype(), part.shape());
  }
  if (!is_in_columns() || !fits_columns(block)) {
    BlockCursor cursor;
    cursor.block() = block;
    cursor.start(rows);
    for (Components element; cursor.rows_left() > 0; add_element(element, slots))
      cursor.take_element(element);
    return;
  }
  const std::int64_t needed = slots_after(rows);
  for (Tensor& column : columns_) {
    if (column.shape()[0] < needed)
      column = resized(column, slot_count_, std::max(needed, slot_count_ + slot_count_ / 2));
  }
  const Slots claimed = claim(rows, slots);
  for (std::size_t i = 0; i < block.size(); ++i) scatter_to_slots(block[i], claimed, columns_[i]);
}

void ElementStore::take_rows(Slots slots, int first_axis, Components& parts) {
  parts.resize(columns_.size());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    Shape shape(std::span(columns_[i].shape()).subspan(first_axis));
    if (first_axis == 0) shape[0] = std::ssize(slots);
    reuse(parts[i], columns_[i].dtype(), shape);
    gather_from_slots(columns_[i], slots, parts[i]);
  }
}

void ElementStore::take_element(std::int64_t slot, Components& element) {
  if (is_in_columns()) {
    take_rows({&slot, 1}, 1, element);
  } else {
    element.swap(elements_[slot]);
    // Only the next element to arrive reuses what was swapped in, so the rest must not pile up.
    if (!free_.empty()) elements_[slot].clear();
  }
  free_.push_back(slot);
}

void ElementStore::take_block(Slots slots, Components& block) {
  take_rows(slots, 0, block);
  free_.insert(free_.end(), slots.begin(), slots.end());
}

void ElementStore::leave_columns() {
  elements_.resize(slot_count_);
  BlockCursor cursor;  // which copies, so the columns stay whole if memory runs out
  cursor.block() = columns_;
  cursor.start(slot_count_);
  for (Components& element : elements_) cursor.take_element(element);
  columns_.clear();
}

void ElementStore::transfer(Archive& archive, std::vector<std::int64_t>& slots, std::size_t first) {
  const Slots saved = Slots(slots).subspan(first);
  const std::int64_t count = archive.agree(std::ssize(saved));
  if (count == 0 || (!archive.is_saving() && !archive.is_loading())) return;
  Components parts;
  if (archive.agree(is_in_columns())) {
    for (const Tensor& column : columns_) parts.push_back(copy_of_slots(column, saved));
    archive(parts);
    if (archive.is_loading()) add_block(parts, count, slots);
    return;
  }
  for (std::int64_t i = 0; i < count; ++i) {
    archive(archive.is_saving() ? elements_[saved[i]] : parts);
    if (archive.is_loading()) add_element(parts, slots);
  }
}

void ElementStore::clear() {
  elements_.clear();
  free_.clear();
  slot_count_ = 0;
}

}  // namespace headrace

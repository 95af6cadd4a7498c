#include "datasets/blocks.h"

#include <algorithm>
#include <ranges>

#include "core/block_pool.h"
#include "core/dispatch.h"
#include "core/elements.h"
#include "core/fail.h"
#include "core/ownership.h"
#include "datasets/state/archive.h"
#include "ops/runtime/ragged.h"

namespace headrace {
namespace {

std::span<const std::int64_t> dims_from(const Tensor& tensor, int axis) {
  return std::span(tensor.shape()).subspan(axis);
}

}  // namespace

std::int64_t bytes_held(const Components& components) {
  std::int64_t bytes = 0;
  for (const Tensor& component : components) bytes += bytes_with_contents(component);
  return bytes;
}

void reuse(Tensor& tensor, DType dtype, const Shape& shape) {
  if (tensor.dtype() != dtype || tensor.shape() != shape || !Ownership::is_sole(tensor))
    tensor = Tensor(dtype, shape);
}

Tensor resized(const Tensor& block, std::int64_t rows, std::int64_t capacity) {
  Shape shape = block.shape();
  const std::int64_t row_size = block.size() / std::exchange(shape[0], capacity);
  Tensor result(block.dtype(), shape);
  copy_elements(block.dtype(), block.data(), result.mutable_data(), rows * row_size);
  return result;
}

void make_block_of_one(Components& element) {
  for (Tensor& component : element) {
    Shape shape = component.shape();
    shape.insert(0, 1);
    component = component.reshaped(shape);
  }
}

std::int64_t keep_rows(Components& block, std::span<const bool> mask) {
  const std::int64_t rows = std::ssize(mask);
  const Scratch<std::int64_t> scratch(rows);
  std::int64_t* const picks = scratch.data();
  std::int64_t kept = 0;
  for (std::int64_t row = 0; row < rows; ++row) {
    picks[kept] = row;  // with no branch, which a random mask would mispredict
    kept += mask[row] ? 1 : 0;
  }
  if (kept == 0 || kept == rows) return kept;
  for (Tensor& component : block) {
    const std::int64_t size = component.size() / rows;
    Shape shape = component.shape();
    shape[0] = kept;
    Tensor picked(component.dtype(), shape);
    dispatch_storage(component.dtype(), [&]<class T>() {
      const T* const from = static_cast<const T*>(component.data());
      T* const to = static_cast<T*>(picked.mutable_data());
      for (std::int64_t i = 0; size == 1 && i < kept; ++i) to[i] = from[picks[i]];
      for (std::int64_t i = 0; size > 1 && i < kept; ++i)
        std::copy_n(from + picks[i] * size, size, to + i * size);
    });
    component = std::move(picked);
  }
  return kept;
}

void BlockCursor::take_element(Components& element) {
  element.resize(block_.size());
  for (std::size_t i = 0; i < block_.size(); ++i) {
    const DType dtype = block_[i].dtype();
    Tensor& row = element[i];
    reuse(row, dtype, Shape(dims_from(block_[i], 1)));
    copy_elements(dtype, element_at(block_[i].data(), dtype, position_ * row.size()),
                  row.mutable_data(), row.size());
  }
  ++position_;
}

std::int64_t BlockCursor::take_block(Components& block, std::int64_t most) {
  const std::int64_t rows = std::min(most, rows_left());
  block.resize(block_.size());
  for (std::size_t i = 0; i < block_.size(); ++i) {
    const Tensor& whole = block_[i];
    Shape shape = whole.shape();
    const std::int64_t first = whole.size() / std::exchange(shape[0], rows) * position_;
    block[i] = Tensor::view(whole.dtype(), shape, element_at(whole.data(), whole.dtype(), first));
  }
  position_ += rows;
  return rows;
}

std::int64_t BlockCursor::give_block(Components& block, std::int64_t most) {
  if (position_ > 0 || most < rows_) return take_block(block, most);
  block.swap(block_);
  return position_ = rows_;
}

void BlockCursor::transfer(Archive& archive) {
  const std::int64_t rows = archive.agree(rows_left());
  Components rest;
  if (rows > 0 && archive.is_saving()) {
    take_block(rest, rows);
    position_ -= rows;
  }
  archive(rest);
  if (!archive.is_loading()) return;
  block_ = std::move(rest);
  start(rows);
}

void BlockCursor::transfer_position(Archive& archive) {
  position_ = std::clamp<std::int64_t>(archive.agree(position_), 0, rows_);
}

template <class Parts>
void BlockBuilder::start(const Parts& parts, int first_axis, std::int64_t rows) {
  // People ask for a huge batch to get everything, so room past these is made as it is needed.
  constexpr std::int64_t kFirstBytes = 256 << 20;
  constexpr std::int64_t kFirstRows = 1 << 17;
  std::int64_t bytes = 0;
  for (const Tensor& part : parts) bytes += static_cast<std::int64_t>(part.byte_size());
  const std::int64_t spare = std::min({most_ - rows, kFirstRows, kFirstBytes / (1 + bytes / rows)});
  block_.resize(parts.size());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    Shape shape(dims_from(parts[i], first_axis));
    shape.insert(0, rows + spare);
    reuse(block_[i], parts[i].dtype(), shape);
  }
}

template <class Parts>
bool BlockBuilder::add(const Parts& parts, int first_axis, std::int64_t rows) {
  if (rows_ == 0) start(parts, first_axis, rows);
  if (!std::ranges::equal(parts, block_, {}, &Tensor::dtype, &Tensor::dtype)) {
    mismatch_ = "elements of different dtypes";
    return false;
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const auto earlier = dims_from(block_[i], 1);
    const auto given = dims_from(parts[i], first_axis);
    if (std::ranges::equal(earlier, given)) continue;
    mismatch_ = fmt::format("shapes {} and {}", to_string(Shape(earlier)), to_string(Shape(given)));
    return false;
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Tensor& part = parts[i];
    if (rows_ + rows > block_[i].shape()[0])
      block_[i] = resized(block_[i], rows_, std::min(most_, 2 * (rows_ + rows)));
    const std::int64_t row_size = rows == 1 ? part.size() : part.size() / rows;
    copy_elements(part.dtype(), part.data(),
                  element_at(block_[i].mutable_data(), part.dtype(), rows_ * row_size),
                  part.size());
  }
  rows_ += rows;
  return true;
}

bool BlockBuilder::add_element(const Components& element) { return add(element, 0, 1); }

bool BlockBuilder::add_results(std::span<const Tensor* const> element) {
  const auto pointee = [](const Tensor* tensor) -> const Tensor& { return *tensor; };
  return add(element | std::views::transform(pointee), 0, 1);
}

bool BlockBuilder::add_block(const Components& block, std::int64_t rows) {
  return add(block, 1, rows);
}

std::int64_t BlockBuilder::finish() {
  for (Tensor& component : block_) {
    if (rows_ > 0 && component.shape()[0] != rows_) component = resized(component, rows_, rows_);
  }
  return rows_;
}

}  // namespace headrace

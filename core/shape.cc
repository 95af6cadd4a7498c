#include <algorithm>

#include <headrace/shape.h>

#include "core/fail.h"

namespace headrace {

Dims Dims::filled(std::int64_t count, std::int64_t value) {
  Dims dims;
  for (std::int64_t i = 0; i < count; ++i) dims.push_back(value);
  return dims;
}

void Dims::insert(int axis, std::int64_t value) {
  push_back(value);
  std::rotate(begin() + axis, end() - 1, end());
}

void Dims::erase(int axis) {
  std::copy(begin() + axis + 1, end(), begin() + axis);
  --size_;
}

void Dims::make_room() {
  if (size_ == kMaxRank) {
    fail(ErrorCode::kResourceExhausted, "the rank is over the limit of {}", kMaxRank);
  }
  if (spilled_) return;
  spilled_ = std::make_unique<std::array<std::int64_t, kMaxRank>>();
  std::ranges::copy(inline_, spilled_->begin());
}

void Dims::copy_spilled(const Dims& other) {
  spilled_ = std::make_unique<std::array<std::int64_t, kMaxRank>>(*other.spilled_);
}

Shape Shape::unknown() {
  Shape shape;
  shape.has_rank_ = false;
  return shape;
}

bool Shape::is_fully_known() const {
  return has_rank_ && std::all_of(begin(), end(), [](std::int64_t dim) { return dim >= 0; });
}

std::int64_t Shape::num_elements() const {
  if (!is_fully_known()) return kUnknownDim;
  // Zeros are left out of the check, so that no partial product of a valid shape overflows.
  std::int64_t product = 1;
  bool has_zero = false;
  for (const std::int64_t dim : *this) {
    has_zero |= dim == 0;
    if (dim != 0 && __builtin_mul_overflow(product, dim, &product)) {
      fail(ErrorCode::kResourceExhausted, "shape {} has too many elements", to_string(*this));
    }
  }
  return has_zero ? 0 : product;
}

bool Shape::is_compatible_with(const Shape& other) const {
  return !has_rank_ || !other.has_rank_ ||
         std::equal(begin(), end(), other.begin(), other.end(),
                    [](std::int64_t a, std::int64_t b) { return a == b || a < 0 || b < 0; });
}

Shape Shape::merged_with(const Shape& other) const {
  if (!is_compatible_with(other)) {
    reject("shapes {} and {} must be the same", to_string(*this), to_string(other));
  }
  if (!has_rank_) return other;
  Shape merged = *this;
  for (int axis = 0; axis < other.rank(); ++axis)
    merged[axis] = std::max(merged[axis], other[axis]);
  return merged;
}

std::string to_string(const Shape& shape) {
  if (!shape.has_rank()) return "[*]";
  std::string text = "[";
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axis > 0) text += ',';
    text += shape[axis] == kUnknownDim ? "?" : std::to_string(shape[axis]);
  }
  return text + ']';
}

}  // namespace headrace

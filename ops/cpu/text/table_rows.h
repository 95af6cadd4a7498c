#pragma once

#include <cstring>

#include "core/elements.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {

/// The keys or the values of a lookup table: rows of one width, with room to grow. A row of
/// another tensor is counted as if that were a matrix of this width.
class TableRows {
 public:
  TableRows(DType dtype, std::int64_t width) : width_(width), elements_(dtype, {0}) {}

  const Tensor& elements() const { return elements_; }

  void reserve(std::int64_t rows) {
    if (dim_product(rows, width_) <= elements_.size()) return;
    Tensor larger = Tensor::zeros(dtype(), {std::max(rows * width_, 2 * elements_.size())});
    copy_elements(dtype(), elements_.data(), larger.mutable_data(), elements_.size());
    elements_ = std::move(larger);
  }

  void set(std::int64_t row, const Tensor& source, std::int64_t source_row) {
    copy_elements(dtype(), row_in(source, source_row),
                  element_at(elements_.mutable_data(), dtype(), row * width_), width_);
  }

  /// Compares bits.
  bool equals(std::int64_t row, const Tensor& other, std::int64_t other_row) const {
    const void* ours = row_in(elements_, row);
    const void* theirs = row_in(other, other_row);
    if (dtype() != DType::kString) return std::memcmp(ours, theirs, width_ * size_of(dtype())) == 0;
    const auto* strings = static_cast<const std::string*>(ours);
    return std::equal(strings, strings + width_, static_cast<const std::string*>(theirs));
  }

  /// A copy of as many leading rows as fill the shape.
  Tensor leading(const Shape& shape) const {
    Tensor copy(dtype(), shape);
    copy_elements(dtype(), elements_.data(), copy.mutable_data(), copy.size());
    return copy;
  }

 private:
  DType dtype() const { return elements_.dtype(); }
  const void* row_in(const Tensor& tensor, std::int64_t row) const {
    return element_at(tensor.data(), dtype(), row * width_);
  }

  std::int64_t width_;
  Tensor elements_;
};

}  // namespace headrace::cpu

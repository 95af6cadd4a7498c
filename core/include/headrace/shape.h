#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <utility>

namespace headrace {

inline constexpr int kMaxRank = 64;
inline constexpr std::int64_t kUnknownDim = -1;

/// Up to kMaxRank integers, one per axis. The usual ranks need no allocation.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<std::int64_t> values) : Dims(std::span(values)) {}
  explicit Dims(std::span<const std::int64_t> values) {
    for (const std::int64_t value : values) push_back(value);
  }
  static Dims filled(std::int64_t count, std::int64_t value);

  Dims(const Dims& other) : inline_(other.inline_), size_(other.size_) {
    if (other.spilled_) copy_spilled(other);
  }
  Dims(Dims&& other) noexcept { *this = std::move(other); }
  Dims& operator=(const Dims& other) {
    if (this == &other) return *this;
    inline_ = other.inline_;
    size_ = other.size_;
    spilled_.reset();
    if (other.spilled_) copy_spilled(other);
    return *this;
  }
  Dims& operator=(Dims&& other) noexcept {
    inline_ = other.inline_;
    spilled_ = std::move(other.spilled_);
    size_ = std::exchange(other.size_, 0);
    return *this;
  }
  ~Dims() = default;

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const std::int64_t* begin() const { return spilled_ ? spilled_->data() : inline_.data(); }
  std::int64_t* begin() { return spilled_ ? spilled_->data() : inline_.data(); }
  const std::int64_t* end() const { return begin() + size_; }
  std::int64_t* end() { return begin() + size_; }
  std::int64_t operator[](std::int64_t axis) const { return begin()[axis]; }
  std::int64_t& operator[](std::int64_t axis) { return begin()[axis]; }
  std::int64_t back() const { return end()[-1]; }
  std::int64_t& back() { return end()[-1]; }

  void push_back(std::int64_t value) {
    if (size_ >= kInlineSize) make_room();
    begin()[size_++] = value;
  }
  void insert(int axis, std::int64_t value);
  void erase(int axis);

  bool operator==(const Dims& other) const {
    if (size_ != other.size_) return false;
    for (int axis = 0; axis < size_; ++axis) {
      if ((*this)[axis] != other[axis]) return false;
    }
    return true;
  }

 private:
  static constexpr int kInlineSize = 6;
  void make_room();
  void copy_spilled(const Dims& other);

  std::array<std::int64_t, kInlineSize> inline_{};
  std::unique_ptr<std::array<std::int64_t, kMaxRank>> spilled_;
  int size_ = 0;
};

/// The dimensions of a tensor; by default a scalar's. In a graph, a dimension may be kUnknownDim
/// and the rank may be unknown too.
class Shape : public Dims {
 public:
  using Dims::Dims;
  explicit Shape(Dims dims) : Dims(std::move(dims)) {}
  static Shape unknown();
  static Shape of_rank(std::int64_t rank) { return Shape(filled(rank, kUnknownDim)); }

  bool has_rank() const { return has_rank_; }
  /// 0 where the rank is unknown, so that a loop over the axes does nothing.
  int rank() const { return size(); }
  bool is_scalar() const { return has_rank_ && empty(); }
  bool is_fully_known() const;
  /// kUnknownDim unless fully known. Throws where the product overflows.
  std::int64_t num_elements() const;

  /// Whether one tensor could have both shapes.
  bool is_compatible_with(const Shape& other) const;
  /// All that either shape knows. Throws unless they are compatible.
  Shape merged_with(const Shape& other) const;

  bool operator==(const Shape& other) const = default;

 private:
  bool has_rank_ = true;
};

/// "[2,?]", or "[*]" for an unknown rank.
std::string to_string(const Shape& shape);

}  // namespace headrace

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <headrace/tensor.h>

// A block is several elements of one shape, with each component stacked along a new first axis.
namespace headrace {

class Archive;

/// The components of one element or block. Iterators fill the same vector again and again.
using Components = std::vector<Tensor>;

/// A stage that copies elements into a block stops at this size, which stays in a core's cache.
inline constexpr std::int64_t kMostBlockBytes = 256 << 10;

/// With the characters of strings.
std::int64_t bytes_held(const Components& components);

/// As `Tensor::reset`, but keeps the memory, and that of its strings, if nothing else uses it.
void reuse(Tensor& tensor, DType dtype, const Shape& shape);

/// A copy of the first `rows` rows of `block`, with room for `capacity`.
Tensor resized(const Tensor& block, std::int64_t rows, std::int64_t capacity);

/// Gives each component of an element a first axis of length 1.
void make_block_of_one(Components& element);

/// Leaves in `block` the rows whose `mask` is true, and returns their number.
std::int64_t keep_rows(Components& block, std::span<const bool> mask);

/// Hands out the rows of a block in order.
class BlockCursor {
 public:
  /// To be filled, and then started.
  Components& block() { return block_; }
  void start(std::int64_t rows) {
    rows_ = rows;
    position_ = 0;
  }
  std::int64_t rows_left() const { return rows_ - position_; }

  /// A row must be left for these.
  void take_element(Components& element);
  /// The rows borrow from `block()`.
  std::int64_t take_block(Components& block, std::int64_t most);
  /// The same, but hands over `block()` itself where all of it is wanted.
  std::int64_t give_block(Components& block, std::int64_t most);

  /// Stores the rows that are left.
  void transfer(Archive& archive);
  /// Stores only how many, for a block that is there in loading too.
  void transfer_position(Archive& archive);

 private:
  Components block_;
  std::int64_t rows_ = 0;
  std::int64_t position_ = 0;
};

/// Stacks elements and smaller blocks into `block`, up to `most` rows.
class BlockBuilder {
 public:
  BlockBuilder(Components& block, std::int64_t most) : block_(block), most_(most) {}

  std::int64_t rows() const { return rows_; }
  /// These add nothing, and return false, if a shape differs from that of the rows so far.
  bool add_element(const Components& element);
  bool add_results(std::span<const Tensor* const> element);
  bool add_block(const Components& block, std::int64_t rows);
  /// After one of them has returned false, the two shapes.
  const std::string& mismatch() const { return mismatch_; }

  /// Cuts the block to the rows that it has, and returns their number.
  std::int64_t finish();

 private:
  template <class Parts>
  bool add(const Parts& parts, int first_axis, std::int64_t rows);
  template <class Parts>
  void start(const Parts& parts, int first_axis, std::int64_t rows);

  Components& block_;
  std::int64_t most_;
  std::int64_t rows_ = 0;
  std::string mismatch_;
};

}  // namespace headrace

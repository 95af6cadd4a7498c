#pragma once

#include <cstdint>
#include <vector>

#include "graph/assemble.h"

// What a file may ask for. A reader's memory is otherwise in proportion to the file's size.
namespace headrace {

/// With those of its functions. Readers count them before they make any.
inline constexpr std::int64_t kMaxFileNodes = 10'000'000;
void check_node_count(std::int64_t count);

/// Of lists and functions in an attribute. Protobuf's 100 levels of messages leave room for this.
inline constexpr int kMaxAttrNesting = 16;
void check_attr_nesting(int depth);

/// What is left of the memory that one file may ask for without spelling out what it holds.
/// Spending more throws kResourceExhausted.
class Allowance {
 public:
  explicit Allowance(std::int64_t most_bytes = 1 << 30, std::int64_t most_outputs = 1 << 21)
      : most_bytes_(most_bytes), most_outputs_(most_outputs) {}

  void spend_bytes(std::int64_t count);

  /// The values of the vector `given`, the last of which fills the rest; zeros if it is empty.
  Tensor fill(const Tensor& given, const Shape& shape);
  /// For writers, so that what they write can be read: whether to give one value for all.
  bool try_to_shorten(const Tensor& tensor);

  /// How many nodes a file of this size may come to, where one of its own stands for many.
  std::int64_t most_nodes_from(std::size_t file_bytes) const;

  /// For the outputs that a number calls for, such as a Split's or a port of an unknown op.
  void spend_on_outputs(const OpRegistry& ops, const std::vector<LooseNode>& nodes);

 private:
  bool try_to_spend(std::int64_t count, std::int64_t bytes_each);
  [[noreturn]] void refuse_bytes() const;

  std::int64_t most_bytes_;
  std::int64_t most_outputs_;
  std::int64_t bytes_ = 0;
  std::int64_t outputs_ = 0;
};

}  // namespace headrace

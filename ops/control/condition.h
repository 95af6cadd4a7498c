#pragma once

#include <headrace/tensor.h>

namespace headrace {

/// For If and While. A scalar is true unless it is zero or empty; any other tensor, if it has
/// elements.
inline bool holds_true(const Tensor& condition) {
  if (condition.rank() > 0) return condition.size() > 0;
  if (condition.dtype() == DType::kBool) return condition.item<bool>();
  if (condition.dtype() == DType::kString) return !condition.item<std::string>().empty();
  return cast(condition, DType::kBool).item<bool>();
}

/// For Case. An index out of range takes the last of `count` branches, which must not be 0.
inline std::size_t chosen_branch(const Tensor& index, std::size_t count) {
  return std::min<std::size_t>(static_cast<std::uint32_t>(index.item<std::int32_t>()), count - 1);
}

}  // namespace headrace

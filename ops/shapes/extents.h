#pragma once

#include <headrace/shape.h>

// Arithmetic on the dimensions of tensors that exist, which cannot overflow.
namespace headrace {

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// The product of the dimensions from `begin` up to `end`.
inline std::int64_t extent(const Dims& dims, int begin, int end) {
  std::int64_t product = 1;
  for (int axis = begin; axis < end; ++axis) product *= dims[axis];
  return product;
}

}  // namespace headrace

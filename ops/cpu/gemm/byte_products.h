#pragma once

#include <headrace/kernel.h>

// Exact products of matrices of int8 or uint8, each less its zero points.
namespace headrace::cpu {

/// A right factor as signed bytes, in panels of columns, with four of the depth side by side.
struct PackedBytes {
  explicit PackedBytes(const Tensor& matrix);

  std::int64_t depth;
  std::int64_t columns;
  std::int32_t shift;  // what was added to each element to make it signed
  Tensor panels;
  Tensor column_sums;
  /// Whether all are from -64 to 64, as quantizers leave them with `reduce_range`.
  bool is_narrow = true;
};

/// `a` has rows of `b.depth` bytes. `b_zeros` is int32, with one element or one for each column.
void multiply_bytes(const KernelContext& context, const Tensor& a, std::int32_t a_zero,
                    const PackedBytes& b, const Tensor& b_zeros, Tensor& product);

}  // namespace headrace::cpu

#pragma once

#include "ops/linalg/matrices.h"

namespace headrace {

/// Adjacent diagonals of a matrix; those above the main one are positive. They are packed as rows
/// of one length, the highest first. A single diagonal has no axis that counts the rows.
struct DiagonalBand {
  /// The main diagonal.
  DiagonalBand() = default;
  /// From the input `k`.
  explicit DiagonalBand(const Tensor& offsets);

  std::int64_t count() const { return highest - lowest + 1; }

  /// These throw if the band does not fit.
  Shape packed_shape(const Shape& matrices) const;
  /// Where a size is -1, the least that holds the band; where both are, the least square.
  Shape matrices_shape(const Shape& packed, std::int64_t rows = -1,
                       std::int64_t columns = -1) const;
  /// Of `matrices` whose band is replaced by `packed`.
  Shape replaced_shape(const Shape& matrices, const Shape& packed) const;

  std::int64_t lowest = 0;
  std::int64_t highest = 0;
};

/// Diag's result has each axis of its input twice, and DiagPart undoes that.
Shape doubled_shape(const Shape& diagonal);
Shape halved_shape(const Shape& input);

/// Of a TridiagonalMatMul, whose three diagonals have one shape.
Shape tridiagonal_product_shape(const Shape& diagonals, const Shape& factor);

}  // namespace headrace

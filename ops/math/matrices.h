#pragma once

#include <headrace/tensor.h>

namespace headrace {

/// All axes but the last two, which must be of one size.
Shape batch_of_square_matrices(const Shape& input);

/// Of the solutions x of `matrices` x = `sides`.
Shape solutions_shape(const Shape& matrices, const Shape& sides);

/// The matrices that a MatrixDiagV3 makes, from its inputs. Throws if those do not fit.
struct DiagonalBand {
  DiagonalBand(const Shape& diagonals, const Tensor& offsets, const Tensor& rows,
               const Tensor& columns);

  std::int64_t lowest;  // diagonals above the main one are positive
  std::int64_t highest;
  Shape shape;
};

}  // namespace headrace

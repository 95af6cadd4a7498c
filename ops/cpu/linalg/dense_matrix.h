#pragma once

#include <Eigen/Core>

#include "ops/cpu/linalg/matrix_call.h"

// Eigen compiles its algorithms anew for each type of expression, and slowly. So routines copy
// their operands into this one type, whose alignment also keeps the order of their sums fixed.
namespace headrace::cpu {

template <class T>
using DenseMatrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

template <class T>
DenseMatrix<T> dense_matrix(const MatrixCall::Input& input, bool is_adjoint = false) {
  DenseMatrix<T> matrix(is_adjoint ? input.columns : input.rows,
                        is_adjoint ? input.rows : input.columns);
  const T* from = static_cast<const T*>(input.data);
  for (std::int64_t i = 0; i < input.rows && input.columns > 0; ++i) {
    for (std::int64_t j = 0; j < input.columns; ++j, ++from) {
      if (is_adjoint) {
        matrix(j, i) = Eigen::numext::conj(*from);
      } else {
        matrix(i, j) = *from;
      }
    }
  }
  return matrix;
}

/// Writes a matrix or a vector to an output of T, unless that is empty.
template <class T, class Matrix>
void store_matrix(const Matrix& matrix, void* output) {
  T* to = static_cast<T*>(output);
  for (std::int64_t i = 0; output && i < matrix.rows(); ++i) {
    for (std::int64_t j = 0; j < matrix.cols(); ++j) *to++ = matrix(i, j);
  }
}

template <class T>
DenseMatrix<T> dense_product(const DenseMatrix<T>& a, const DenseMatrix<T>& b) {
  DenseMatrix<T> product(a.rows(), b.cols());
  product.noalias() = a * b;
  return product;
}

}  // namespace headrace::cpu

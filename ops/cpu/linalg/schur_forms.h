#pragma once

#include <Eigen/Eigenvalues>

#include "core/dispatch.h"
#include "ops/cpu/linalg/dense_matrix.h"

// Eigenvectors and functions of general square matrices, from their Schur forms.
namespace headrace::cpu {

using ComplexMatrix = DenseMatrix<WideComplex>;

template <class T>
void diagonalize_general(const MatrixCall& call) {
  using Solver = std::conditional_t<kIsComplex<T>, Eigen::ComplexEigenSolver<DenseMatrix<T>>,
                                    Eigen::EigenSolver<DenseMatrix<T>>>;
  const Solver solver(dense_matrix<T>(call.matrix), call.outputs[1] != nullptr);
  if (solver.info() != Eigen::Success)
    reject("the eigendecomposition did not converge; the input may not be finite");
  store_matrix<WideComplex>(solver.eigenvalues(), call.outputs[0]);
  if (call.outputs[1]) store_matrix<WideComplex>(solver.eigenvectors(), call.outputs[1]);
}

/// The principal root of an upper triangle, a column at a time from root * root = triangle.
inline ComplexMatrix root_of_triangle(ComplexMatrix root) {
  for (std::int64_t j = 0; j < root.cols(); ++j) {
    root(j, j) = std::sqrt(root(j, j));
    for (std::int64_t i = j - 1; i >= 0; --i) {
      if (root(i, j) != 0.0) root(i, j) /= root(i, i) + root(j, j);
      for (std::int64_t k = 0; k < i; ++k) root(k, j) -= root(k, i) * root(i, j);
    }
  }
  return root;
}

/// Takes roots until the triangle is near the identity, where the logarithm's series is short.
inline ComplexMatrix logarithm_of_triangle(const ComplexMatrix& triangle) {
  constexpr int kMostRoots = 64;
  constexpr int kTerms = 26;  // 1/4 to this power is double's epsilon
  const auto excess_of = [](ComplexMatrix matrix) {
    for (std::int64_t k = 0; k < matrix.rows(); ++k) matrix(k, k) -= 1;
    return matrix;
  };
  ComplexMatrix root = triangle;
  int roots = 0;
  for (; roots < kMostRoots && excess_of(root).norm() > 0.25; ++roots)
    root = root_of_triangle(root);
  const ComplexMatrix excess = excess_of(root);
  ComplexMatrix sum = ComplexMatrix::Zero(root.rows(), root.cols());
  for (int term = kTerms; term > 0; --term) {
    for (std::int64_t k = 0; k < sum.rows(); ++k)
      sum(k, k) += std::ldexp(term % 2 == 1 ? 1.0 : -1.0, roots) / term;
    sum = dense_product(sum, excess);
  }
  for (std::int64_t k = 0; k < sum.rows(); ++k) sum(k, k) = std::log(triangle(k, k));
  return sum;
}

inline ComplexMatrix function_of_matrix(const ComplexMatrix& matrix, bool is_root) {
  const Eigen::ComplexSchur<ComplexMatrix> schur(matrix);
  if (schur.info() != Eigen::Success)
    return ComplexMatrix::Constant(matrix.rows(), matrix.cols(), {NAN, NAN});
  const ComplexMatrix inner =
      is_root ? root_of_triangle(schur.matrixT()) : logarithm_of_triangle(schur.matrixT());
  return dense_product<WideComplex>(dense_product(schur.matrixU(), inner),
                                    schur.matrixU().adjoint());
}

template <bool kIsRoot>
void apply_to_complex_matrix(const MatrixCall& call) {
  store_matrix<WideComplex>(function_of_matrix(dense_matrix<WideComplex>(call.matrix), kIsRoot),
                            call.outputs[0]);
}

/// NaN where the principal root is not real.
inline void find_real_matrix_root(const MatrixCall& call) {
  const ComplexMatrix root =
      function_of_matrix(dense_matrix<double>(call.matrix).cast<WideComplex>(), true);
  DenseMatrix<double> real = root.real();
  if (root.imag().norm() > std::sqrt(call.epsilon) * root.norm()) real.setConstant(NAN);
  store_matrix<double>(real, call.outputs[0]);
}

}  // namespace headrace::cpu

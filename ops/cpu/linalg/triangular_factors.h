#pragma once

#include <Eigen/Cholesky>
#include <Eigen/LU>

#include "core/fail.h"
#include "ops/cpu/linalg/orthogonal_factors.h"

// The ops that rest on triangular factors: LU's and Cholesky's.
namespace headrace::cpu {

template <class T>
using PivotedLu = Eigen::PartialPivLU<DenseMatrix<T>>;

/// For a dtype that is narrower than double, a pivot that is no more than double's rounding error
/// counts as zero. In that dtype it would be zero or noise.
template <class T>
T pivot_of(const DenseMatrix<T>& lu, std::int64_t k, double epsilon) {
  constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
  const auto size = [](T value) { return std::abs(std::real(value)) + std::abs(std::imag(value)); };
  double cancelled = 0;
  for (std::int64_t j = 0; j < k && epsilon > kEpsilon; ++j)
    cancelled += size(lu(k, j)) * size(lu(j, k));
  return size(lu(k, k)) < static_cast<double>(lu.rows()) * kEpsilon * cancelled ? T(0) : lu(k, k);
}

template <class T>
PivotedLu<T> invertible_factors(const MatrixCall& call) {
  PivotedLu<T> factors(dense_matrix<T>(call.matrix, call.is_adjoint));
  for (std::int64_t k = 0; k < factors.rows(); ++k) {
    if (pivot_of(factors.matrixLU(), k, call.epsilon) == T(0))
      reject("the input matrix is not invertible");
  }
  return factors;
}

template <class T>
void solve_triangle(const DenseMatrix<T>& matrix, bool is_lower, DenseMatrix<T>& sides) {
  if (is_lower) return matrix.template triangularView<Eigen::Lower>().solveInPlace(sides);
  matrix.template triangularView<Eigen::Upper>().solveInPlace(sides);
}

/// Without right-hand sides, gives the inverse.
template <class T>
void solve_by_lu(const MatrixCall& call) {
  const std::int64_t size = call.matrix.rows;
  DenseMatrix<T> sides = call.sides.data ? dense_matrix<T>(call.sides)
                                         : DenseMatrix<T>(DenseMatrix<T>::Identity(size, size));
  sides = DenseMatrix<T>(invertible_factors<T>(call).solve(sides));
  store_matrix<T>(sides, call.outputs[0]);
}

template <class T>
void factor_by_lu(const MatrixCall& call) {
  const PivotedLu<T> factors = invertible_factors<T>(call);
  store_matrix<T>(factors.matrixLU(), call.outputs[0]);
  auto* const order = static_cast<std::int64_t*>(call.outputs[1]);
  for (std::int64_t row = 0; row < factors.rows(); ++row)
    order[factors.permutationP().indices()[row]] = row;
}

/// Numbers whose product is the determinant.
template <class T>
std::vector<T> determinant_factors(const MatrixCall& call) {
  if (call.matrix.rows == 0) return {};
  const PivotedLu<T> lu(dense_matrix<T>(call.matrix));
  std::vector<T> factors = {T(static_cast<double>(lu.permutationP().determinant()))};
  for (std::int64_t k = 0; k < lu.rows(); ++k)
    factors.push_back(pivot_of(lu.matrixLU(), k, call.epsilon));
  return factors;
}

template <class T>
void find_determinant(const MatrixCall& call) {
  // The exponent is kept apart, since a partial product may overflow where the whole does not.
  const auto scaled = [](T value, int exponent) {
    return value * std::ldexp(1.0, exponent / 2) * std::ldexp(1.0, exponent - exponent / 2);
  };
  T product = 1;
  int total = 0;
  for (const T factor : determinant_factors<T>(call)) {
    product *= factor;
    int exponent = 0;
    if (std::isfinite(std::abs(product))) std::frexp(std::abs(product), &exponent);
    product = scaled(product, -exponent);
    total += exponent;
  }
  *static_cast<T*>(call.outputs[0]) = product == T(0) ? product : scaled(product, total);
}

template <class T>
void find_log_determinant(const MatrixCall& call) {
  T sign = 1;
  double logarithm = 0;
  for (const T factor : determinant_factors<T>(call)) {
    const double size = std::abs(factor);
    sign *= std::isinf(size) ? T(std::copysign(1.0, std::real(factor)))
                             : factor / (size == 0 ? 1 : size);
    logarithm += std::log(size);
  }
  *static_cast<T*>(call.outputs[0]) = sign;
  *static_cast<T*>(call.outputs[1]) = logarithm;
}

/// Replaces the lower triangle by Cholesky's factor and the rest by zeros. If the matrix is not
/// positive definite, that triangle is NaN and the result false.
template <class T>
bool take_cholesky_factor(DenseMatrix<T>& matrix) {
  const Eigen::LLT<DenseMatrix<T>> factors(matrix);
  const bool is_positive = factors.info() == Eigen::Success;
  for (std::int64_t j = 0; j < matrix.cols(); ++j) {
    for (std::int64_t i = 0; i < matrix.rows(); ++i)
      matrix(i, j) = i < j ? T(0) : is_positive ? factors.matrixLLT()(i, j) : T(NAN);
  }
  return is_positive;
}

template <class T>
void factor_by_cholesky(const MatrixCall& call) {
  DenseMatrix<T> matrix = dense_matrix<T>(call.matrix);
  take_cholesky_factor(matrix);
  store_matrix<T>(matrix, call.outputs[0]);
}

template <class T>
void solve_triangular(const MatrixCall& call) {
  DenseMatrix<T> sides = dense_matrix<T>(call.sides);
  solve_triangle(dense_matrix<T>(call.matrix, call.is_adjoint), call.is_lower != call.is_adjoint,
                 sides);
  store_matrix<T>(sides, call.outputs[0]);
}

template <class T>
void solve_least_squares(const MatrixCall& call) {
  if (call.matrix.rows == 0) return;
  const DenseMatrix<T> matrix = dense_matrix<T>(call.matrix);
  DenseMatrix<T> sides = dense_matrix<T>(call.sides);
  if (!call.is_fast)
    return store_matrix<T>(least_norm_solutions(matrix, sides, call.epsilon), call.outputs[0]);
  // The normal equations, in whichever form is smaller.
  const DenseMatrix<T> adjoint = dense_matrix<T>(call.matrix, true);
  const bool is_tall = matrix.rows() >= matrix.cols();
  DenseMatrix<T> gram = is_tall ? dense_product(adjoint, matrix) : dense_product(matrix, adjoint);
  for (std::int64_t k = 0; k < gram.rows(); ++k) gram(k, k) += call.regularizer;
  if (!take_cholesky_factor(gram)) {
    reject(
        "the matrix is rank deficient or ill-conditioned; "
        "set fast=False, or give a larger l2_regularizer");
  }
  if (is_tall) sides = dense_product(adjoint, sides);
  solve_triangle(gram, true, sides);
  solve_triangle<T>(gram.adjoint(), false, sides);
  store_matrix<T>(is_tall ? sides : dense_product(adjoint, sides), call.outputs[0]);
}

}  // namespace headrace::cpu

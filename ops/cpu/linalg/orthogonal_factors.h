#pragma once

#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <Eigen/SVD>

#include "core/dispatch.h"
#include "ops/cpu/base/flushed_subnormals.h"
#include "ops/cpu/linalg/dense_matrix.h"

// The decompositions with orthogonal or unitary factors. They use the algorithms that TensorFlow
// does, which settle the signs of the vectors.
namespace headrace::cpu {

template <class T>
void factor_by_qr(const MatrixCall& call) {
  const std::int64_t rows = call.matrix.rows;
  const std::int64_t columns = call.matrix.columns;
  const std::int64_t inner = call.is_full ? rows : std::min(rows, columns);
  DenseMatrix<T> q = DenseMatrix<T>::Identity(rows, inner);
  if (columns > 0) {
    const Eigen::HouseholderQR<DenseMatrix<T>> factors(dense_matrix<T>(call.matrix));
    factors.householderQ().applyThisOnTheLeft(q);
    T* const r = static_cast<T*>(call.outputs[1]);
    for (std::int64_t i = 0; i < inner; ++i) {
      for (std::int64_t j = i; j < columns; ++j) r[i * columns + j] = factors.matrixQR()(i, j);
    }
  }
  store_matrix<T>(q, call.outputs[0]);
}

template <class T>
struct SingularFactors {
  Eigen::VectorXd values;
  DenseMatrix<T> u;
  DenseMatrix<T> v;
};

/// Eigen 3.4 can go wrong as it divides a matrix with many equal singular values. Jacobi's method,
/// which it uses below a size that can be set, does not.
inline bool is_faithful_svd(const Eigen::BDCSVD<DenseMatrix<double>>& solver,
                            const DenseMatrix<double>& matrix) {
  constexpr double kTolerance = 1e-12;
  const Eigen::VectorXd& values = solver.singularValues();
  const double size = matrix.norm();
  double error = std::abs(values.norm() - size);
  if (solver.computeV()) {
    DenseMatrix<double> rest = dense_product(matrix, solver.matrixV());
    for (std::int64_t j = 0; j < values.size(); ++j) {
      for (std::int64_t i = 0; i < rest.rows(); ++i)
        rest(i, j) -= solver.matrixU()(i, j) * values[j];
    }
    error += rest.norm();
    for (const DenseMatrix<double>* all : {&solver.matrixU(), &solver.matrixV()}) {
      const DenseMatrix<double> vectors = all->leftCols(values.size());
      rest = dense_product<double>(vectors.adjoint(), vectors);
      for (std::int64_t k = 0; k < values.size(); ++k) rest(k, k) -= 1;
      error += rest.norm() * size / static_cast<double>(values.size());
    }
  }
  return error <= kTolerance * size;
}

/// `options` are Eigen's. Of a matrix that is not finite, all is NaN.
template <class T>
SingularFactors<T> singular_factors(const DenseMatrix<T>& matrix, unsigned options) {
  // Dividing and conquering is much faster on large matrices, and as much slower to compile.
  using Solver = std::conditional_t<kIsComplex<T>, Eigen::JacobiSVD<DenseMatrix<T>>,
                                    Eigen::BDCSVD<DenseMatrix<T>>>;
  Solver solver(matrix.rows(), matrix.cols(), options);
  solver.compute(matrix, options);
  if constexpr (!kIsComplex<T>) {
    if (solver.info() == Eigen::Success && !is_faithful_svd(solver, matrix)) {
      solver.setSwitchSize(std::numeric_limits<int>::max());
      solver.compute(matrix, options);
    }
  }
  SingularFactors<T> factors{solver.singularValues()};
  if (options != 0) {
    factors.u = solver.matrixU();
    factors.v = solver.matrixV();
  }
  if (solver.info() != Eigen::Success) {
    factors.values.setConstant(NAN);
    factors.u.setConstant(NAN);
    factors.v.setConstant(NAN);
  }
  return factors;
}

template <class T>
void factor_by_svd(const MatrixCall& call) {
  const std::int64_t rows = call.matrix.rows;
  const std::int64_t columns = call.matrix.columns;
  if (rows == 0 || columns == 0) {
    store_matrix<T>(DenseMatrix<T>::Identity(rows, rows), call.outputs[1]);
    store_matrix<T>(DenseMatrix<T>::Identity(columns, columns), call.outputs[2]);
    return;
  }
  const unsigned vectors = call.is_full ? Eigen::ComputeFullU | Eigen::ComputeFullV
                                        : Eigen::ComputeThinU | Eigen::ComputeThinV;
  const SingularFactors<T> factors =
      singular_factors(dense_matrix<T>(call.matrix), call.outputs[1] ? vectors : 0);
  store_matrix<T>(factors.values, call.outputs[0]);
  store_matrix<T>(factors.u, call.outputs[1]);
  store_matrix<T>(factors.v, call.outputs[2]);
}

/// The eigenvalues of a real tridiagonal matrix, and its eigenvectors if they are wanted.
template <class Real>
std::pair<Eigen::VectorXd, DenseMatrix<double>> diagonalize_tridiagonal(
    const Eigen::VectorXd& diagonal, const Eigen::VectorXd& below, bool has_vectors) {
  Eigen::SelfAdjointEigenSolver<DenseMatrix<Real>> solver;
  // The vectors start as the identity, and fill with subnormals on the way. Flushing those is many
  // times faster, but keeps a few matrices from converging.
  for (const bool flushes : {true, false}) {
    const FlushedSubnormals mode(flushes);
    solver.computeFromTridiagonal(
        diagonal.cast<Real>(), below.cast<Real>(),
        has_vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
    if (solver.info() == Eigen::Success) break;
  }
  if (solver.info() != Eigen::Success)
    reject("the eigendecomposition did not converge; the input may not be finite");
  DenseMatrix<double> vectors;
  if (has_vectors) vectors = solver.eigenvectors().template cast<double>();
  return {solver.eigenvalues().template cast<double>(), vectors};
}

template <class T>
void diagonalize_self_adjoint(const MatrixCall& call) {
  DenseMatrix<T> matrix = dense_matrix<T>(call.matrix);
  double scale = 0;
  for (std::int64_t j = 0; j < matrix.cols(); ++j) {
    for (std::int64_t i = j; i < matrix.rows(); ++i)
      scale = std::max(scale, std::abs(matrix(i, j)));
  }
  if (scale == 0) scale = 1;
  for (T& value : std::span(matrix.data(), matrix.size())) value /= scale;
  const Eigen::Tridiagonalization<DenseMatrix<T>> reduced(matrix);
  // The signs of the vectors follow the number of iterations, and so the dtype's own precision.
  const auto iterate = call.epsilon > std::numeric_limits<double>::epsilon()
                           ? diagonalize_tridiagonal<float>
                           : diagonalize_tridiagonal<double>;
  const auto [values, vectors] =
      iterate(reduced.diagonal(), reduced.subDiagonal(), call.outputs[1] != nullptr);
  store_matrix<T>(values * scale, call.outputs[0]);
  if (call.outputs[1])
    store_matrix<T>(dense_product<T>(reduced.matrixQ(), vectors.template cast<T>()),
                    call.outputs[1]);
}

/// The least-squares solutions of least norm. The matrix must not be empty.
template <class T>
DenseMatrix<T> least_norm_solutions(const DenseMatrix<T>& matrix, const DenseMatrix<T>& sides,
                                    double epsilon) {
  const auto [values, u, v] = singular_factors(matrix, Eigen::ComputeThinU | Eigen::ComputeThinV);
  const double noise = values[0] * epsilon * static_cast<double>(values.size());
  DenseMatrix<T> weights = dense_product<T>(u.adjoint(), sides);
  for (std::int64_t j = 0; j < weights.cols(); ++j) {
    for (std::int64_t i = 0; i < weights.rows(); ++i)
      weights(i, j) = values[i] <= noise ? T(0) : weights(i, j) / values[i];
  }
  return dense_product(v, weights);
}

}  // namespace headrace::cpu

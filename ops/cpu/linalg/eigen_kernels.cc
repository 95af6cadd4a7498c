// GCC 12 finds fault with its own AVX-512 headers, as Eigen uses them.
#pragma GCC diagnostic ignored "-Wuninitialized"

#include "ops/cpu/linalg/orthogonal_factors.h"
#include "ops/cpu/linalg/schur_forms.h"
#include "ops/cpu/linalg/triangular_factors.h"

// All of Eigen's decompositions are instantiated here, so that what they share is compiled once.
namespace headrace::cpu {

void add_eigen_kernels(Device& device) {
  using C = WideComplex;
  for (const char* op : {"MatrixInverse", "MatrixSolve"})
    device.add(op, for_each_matrix({solve_by_lu<double>, solve_by_lu<C>}));
  device.add("Lu", for_each_matrix({factor_by_lu<double>, factor_by_lu<C>}));
  device.add("MatrixDeterminant", for_each_matrix({find_determinant<double>, find_determinant<C>}));
  device.add("LogMatrixDeterminant",
             for_each_matrix({find_log_determinant<double>, find_log_determinant<C>}));
  device.add("Cholesky", for_each_matrix({factor_by_cholesky<double>, factor_by_cholesky<C>}));
  device.add("MatrixTriangularSolve",
             for_each_matrix({solve_triangular<double>, solve_triangular<C>}));
  device.add("MatrixSolveLs",
             for_each_matrix({solve_least_squares<double>, solve_least_squares<C>}));
  device.add("Qr", for_each_matrix({factor_by_qr<double>, factor_by_qr<C>}));
  device.add("Svd", for_each_matrix({factor_by_svd<double>, factor_by_svd<C>}));
  device.add("SelfAdjointEigV2",
             for_each_matrix({diagonalize_self_adjoint<double>, diagonalize_self_adjoint<C>}));
  device.add("Eig", for_each_matrix({diagonalize_general<double>, diagonalize_general<C>}));
  device.add("MatrixSquareRoot",
             for_each_matrix({find_real_matrix_root, apply_to_complex_matrix<true>}));
  device.add("MatrixLogarithm", for_each_matrix({nullptr, apply_to_complex_matrix<false>}));
}

}  // namespace headrace::cpu

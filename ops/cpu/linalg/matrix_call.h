#pragma once

#include <array>
#include <complex>

#include <headrace/kernel.h>

// Routines on one matrix, which are compiled only for double and complex<double>.
namespace headrace::cpu {

using WideComplex = std::complex<double>;

/// What a routine is given. Matrices go by rows. Real outputs are double, complex ones are
/// complex<double> and indices are int64, and all start as zeros.
struct MatrixCall {
  struct Input {
    const void* data = nullptr;
    std::int64_t rows = 0;
    std::int64_t columns = 0;
  };

  Input matrix;
  Input sides;                   // no data if the op has none
  std::array<void*, 3> outputs;  // null where an output is empty

  double epsilon = 0;  // of the op's own dtype
  double regularizer = 0;
  bool is_adjoint = false;
  bool is_lower = false;
  bool is_full = false;
  bool is_fast = false;
  bool pivots = false;
  bool perturbs = false;
};

struct MatrixRoutines {
  void (*real)(const MatrixCall&);  // null if the op takes only complex numbers
  void (*complex)(const MatrixCall&);
};

/// Makes kernels that call a routine for each matrix of a batch, unless all outputs are empty.
KernelFactory for_each_matrix(MatrixRoutines routines);

}  // namespace headrace::cpu

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/linalg/matrix_call.h"
#include "ops/linalg/diagonals.h"

// Ops on matrices of which only a few diagonals are given.
namespace headrace::cpu {
namespace {

/// Right-hand sides, which row operations turn into the solutions.
template <class T>
class SideRows {
 public:
  explicit SideRows(const MatrixCall& call)
      : data_(static_cast<T*>(call.outputs[0])), width_(call.sides.columns) {
    std::copy_n(static_cast<const T*>(call.sides.data), call.sides.rows * width_, data_);
  }

  void subtract(std::int64_t target, T factor, std::int64_t source) {
    for (std::int64_t j = 0; j < width_; ++j) row(target)[j] -= factor * row(source)[j];
  }
  void divide(std::int64_t target, T divisor) {
    for (std::int64_t j = 0; j < width_; ++j) row(target)[j] /= divisor;
  }
  void swap_with_next(std::int64_t i) { std::swap_ranges(row(i), row(i + 1), row(i + 1)); }
  void fill(std::int64_t rows, T value) { std::fill(data_, row(rows), value); }

 private:
  T* row(std::int64_t i) const { return data_ + i * width_; }

  T* data_;
  std::int64_t width_;
};

/// The solutions for a singular matrix are NaN, unless its small pivots are to be perturbed.
template <class T>
void solve_tridiagonal(const MatrixCall& call) {
  const std::int64_t size = call.matrix.columns;
  const T* const above = static_cast<const T*>(call.matrix.data);
  const T* const middle = above + size;
  const T* const below = middle + size;
  SideRows<T> sides(call);
  std::vector<std::array<T, 3>> upper(size);  // each row from its diagonal on
  double largest = 0;
  upper[0] = {middle[0], above[0], T(0)};
  for (std::int64_t i = 0; i + 1 < size; ++i) {
    std::array<T, 3> next = {below[i + 1], middle[i + 1], i + 2 < size ? above[i + 1] : T(0)};
    if (call.pivots && std::abs(next[0]) > std::abs(upper[i][0])) {
      std::swap(next, upper[i]);
      sides.swap_with_next(i);
    }
    const T factor = upper[i][0] == T(0) ? T(0) : next[0] / upper[i][0];
    upper[i + 1] = {next[1] - factor * upper[i][1], next[2] - factor * upper[i][2], T(0)};
    sides.subtract(i + 1, factor, i);
    largest = std::max({largest, std::abs(upper[i][0]), std::abs(upper[i][1])});
  }
  const double least = call.epsilon * (largest > 0 ? largest : 1);
  for (std::int64_t i = size - 1; i >= 0; --i) {
    T pivot = upper[i][0];
    if (call.perturbs && std::abs(pivot) < least) pivot = std::copysign(least, std::real(pivot));
    if (pivot == T(0)) return sides.fill(size, T(NAN));
    for (int k = 1; k < 3 && i + k < size; ++k) sides.subtract(i, upper[i][k], i + k);
    sides.divide(i, pivot);
  }
}

/// An element is packed in the column that has its row's number, the highest diagonal first.
template <class T>
void solve_banded_triangle(const MatrixCall& call) {
  const std::int64_t bands = call.matrix.rows;
  const std::int64_t size = call.matrix.columns;
  const auto element = [&](std::int64_t i, std::int64_t j) {
    if (call.is_adjoint) std::swap(i, j);
    const std::int64_t band = i - j + (call.is_lower ? 0 : bands - 1);
    const T value = static_cast<const T*>(call.matrix.data)[band * size + i];
    if constexpr (kIsComplex<T>) return call.is_adjoint ? std::conj(value) : value;
    return value;
  };
  SideRows<T> sides(call);
  const std::int64_t step = call.is_lower != call.is_adjoint ? 1 : -1;
  for (std::int64_t done = 0; done < size; ++done) {
    const std::int64_t i = step > 0 ? done : size - 1 - done;
    for (std::int64_t k = 1; k < bands && k <= done; ++k)
      sides.subtract(i, element(i, i - k * step), i - k * step);
    if (element(i, i) == T(0)) reject("the input matrix is not invertible");
    sides.divide(i, element(i, i));
  }
}

void multiply_tridiagonal(KernelContext& context) {
  const auto given = [&](int i) { return context.input(i).shape(); };
  const Shape shape =
      tridiagonal_product_shape(given(0).merged_with(given(1)).merged_with(given(2)), given(3));
  const DType dtype = context.input(0).dtype();
  if (!contains(kFloats | kComplexes, dtype)) fail_unsupported(dtype);
  const DType wide = contains(kComplexes, dtype) ? DType::kComplex128 : DType::kFloat64;
  const Tensor factor = cast(context.input(3), wide);
  Tensor product = Tensor::zeros(wide, shape);
  const std::int64_t size = shape[shape.rank() - 2];
  const std::int64_t width = shape.back();
  for (int band = 0; band < 3; ++band) {
    const Tensor diagonal = cast(context.input(band), wide);
    const int offset = 1 - band;
    dispatch(TypeList<double, WideComplex>(), wide, [&]<class T>() {
      T* const to = product.mutable_values<T>().data();
      const T* const from = factor.values<T>().data();
      for (std::int64_t row = 0; const T weight : diagonal.values<T>()) {
        const std::int64_t source = row % size + offset;
        for (std::int64_t j = 0; j < width && source >= 0 && source < size; ++j)
          to[row * width + j] += weight * from[(row + offset) * width + j];
        ++row;
      }
    });
  }
  context.set_output(0, cast(product, dtype));
}

}  // namespace

void add_band_solver_kernels(Device& device) {
  device.add("TridiagonalSolve",
             for_each_matrix({solve_tridiagonal<double>, solve_tridiagonal<WideComplex>}));
  device.add("BandedTriangularSolve",
             for_each_matrix({solve_banded_triangle<double>, solve_banded_triangle<WideComplex>}));
  device.add_simple("TridiagonalMatMul", multiply_tridiagonal);
}

}  // namespace headrace::cpu

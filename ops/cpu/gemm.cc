#include "ops/cpu/gemm.h"

#include <algorithm>

#include <Eigen/Core>

#include "core/block_pool.h"

// Eigen's product kernels are called directly: its expressions would allocate their workspace on
// every call, and would choose block sizes, and so the rounding, by this machine's caches.
namespace headrace::cpu {
namespace {

using Eigen::ColMajor;
using Eigen::Index;
using Eigen::RowMajor;

template <class T>
class PooledBlocking : public Eigen::internal::level3_blocking<T, T> {
 public:
  PooledBlocking(Index rows, Index cols, Index depth)
      : left_(std::min(rows, kRows) * std::min(depth, kDepth)),
        right_(std::min(cols, kCols) * std::min(depth, kDepth)) {
    this->m_mc = std::min(rows, kRows);
    this->m_nc = std::min(cols, kCols);
    this->m_kc = std::min(depth, kDepth);
    this->m_blockA = left_.data();
    this->m_blockB = right_.data();
  }

 private:
  static constexpr Index kRows = 384;
  static constexpr Index kCols = 384;
  static constexpr Index kDepth = 256;
  Scratch<T> left_;
  Scratch<T> right_;
};

template <class T, int kOrderA, int kOrderB>
void multiply(Index m, Index n, Index k, MatrixView<T> a, MatrixView<T> b, T* out,
              Index out_stride) {
  PooledBlocking<T> blocking(n, m, k);  // Eigen computes the transposed product
  Eigen::internal::general_matrix_matrix_product<Index, T, kOrderA, false, T, kOrderB, false,
                                                 RowMajor, 1>::run(m, n, k, a.data, a.stride,
                                                                   b.data, b.stride, out, 1,
                                                                   out_stride, T(1), blocking);
}

/// One contiguous row times b, which needs no packing.
template <class T, int kOrder>
void multiply_row(Index n, Index k, const T* row, MatrixView<T> b, T* out) {
  using Matrix = Eigen::internal::const_blas_data_mapper<T, Index, kOrder>;
  using Vector =
      Eigen::internal::const_blas_data_mapper<T, Index, kOrder == ColMajor ? RowMajor : ColMajor>;
  Eigen::internal::general_matrix_vector_product<Index, T, Matrix, kOrder, false, T, Vector,
                                                 false>::run(n, k, Matrix(b.data, b.stride),
                                                             Vector(row, 1), out, 1, T(1));
}

}  // namespace

template <class T>
void gemm(std::int64_t m, std::int64_t n, std::int64_t k, MatrixView<T> a, MatrixView<T> b, T* out,
          std::int64_t out_stride) {
  for (std::int64_t row = 0; row < m; ++row) std::fill_n(out + row * out_stride, n, T(0));
  if (m == 0 || n == 0 || k == 0) return;
  if (m == 1 && !a.is_transposed) {
    return (b.is_transposed ? multiply_row<T, RowMajor> : multiply_row<T, ColMajor>)(n, k, a.data,
                                                                                     b, out);
  }
  constexpr std::array kProducts = {
      multiply<T, RowMajor, RowMajor>, multiply<T, RowMajor, ColMajor>,
      multiply<T, ColMajor, RowMajor>, multiply<T, ColMajor, ColMajor>};
  kProducts[2 * int{a.is_transposed} + int{b.is_transposed}](m, n, k, a, b, out, out_stride);
}

template void gemm(std::int64_t, std::int64_t, std::int64_t, MatrixView<float>, MatrixView<float>,
                   float*, std::int64_t);
template void gemm(std::int64_t, std::int64_t, std::int64_t, MatrixView<double>, MatrixView<double>,
                   double*, std::int64_t);

}  // namespace headrace::cpu

#include "ops/cpu/gemm/gemm_panel.h"

#include <utility>

#include "ops/cpu/base/kernels.h"

namespace headrace::cpu {
namespace {

template <class T, int kRows, int kVectors>
[[gnu::flatten]] void multiply_tiles(const RowBlock<T>& a, const Panel<T>& b, Lookahead& lookahead,
                                     const SumTarget<T>& target, std::int64_t row,
                                     std::int64_t end_row) {
  using Vector = typename Simd<T>::Vector;
  const std::int64_t a_step = a.step;
  const std::int64_t b_step = b.stride;
  const std::int64_t ahead_step = lookahead.step;
  for (; row < end_row; row += kRows) {
    // Asking for an address that is not mapped would cost a walk through the page tables.
    const auto* ahead =
        ahead_step > 0 ? lookahead.take(a.depth) : reinterpret_cast<const std::byte*>(&lookahead);
    SumTile<T, kRows, kVectors> sums;
    const T* weights = b.data;
    for (std::int64_t piece = 0; piece < a.pieces; ++piece) {
      std::array<const T*, kRows> starts;
#pragma GCC unroll 16
      for (int r = 0; r < kRows; ++r) starts[r] = a.starts[piece * a.rows + row + r];
      const std::int64_t end = a.lengths[piece] * a_step;
      for (std::int64_t at = 0; at != end; at += a_step, weights += b_step) {
        std::array<Vector, kVectors> columns;
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v)
          columns[v] = Simd<T>::load(weights + v * Simd<T>::kLanes);
        // The narrowest tiles have no issue slots to spare.
        if constexpr (kVectors > 1) {
          __builtin_prefetch(ahead, 0, 2);
          ahead += ahead_step;
        }
#pragma GCC unroll 16
        for (int r = 0; r < kRows; ++r) {
          const Vector factor = Simd<T>::splat(starts[r][at]);
#pragma GCC unroll 4
          for (int v = 0; v < kVectors; ++v) sums.add_product(r, v, factor, columns[v]);
        }
      }
    }
    sums.store(target, row);
  }
}

template <class T, int kVectors>
void multiply_rows(const RowBlock<T>& a, const Panel<T>& b, Lookahead& lookahead,
                   const SumTarget<T>& target) {
  constexpr int kRows = tile_rows(kVectors);
  static constexpr auto kByRows = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{multiply_tiles<T, kIndex + 1, kVectors>...};
  }(std::make_integer_sequence<int, kRows>());

  // A low tile waits for its own sums, so the last two share their rows evenly.
  const std::int64_t rest = a.rows % kRows;
  const bool shares = rest > 0 && rest <= kRows / 2 && a.rows > kRows;
  std::int64_t row = a.rows - rest - (shares ? kRows : 0);
  if (row > 0) kByRows.back()(a, b, lookahead, target, 0, row);
  if (shares) {
    const std::int64_t rows = (a.rows - row) / 2;
    kByRows[rows - 1](a, b, lookahead, target, row, row + rows);
    row += rows;
  }
  if (row < a.rows) kByRows[a.rows - row - 1](a, b, lookahead, target, row, a.rows);
}

/// The lanes of the first or second halves of two vectors, in turn.
template <int kHalf, class Vector, int... kLane>
Vector interleaved(Vector a, Vector b, std::integer_sequence<int, kLane...> /*lanes*/) {
  constexpr int kLanes = sizeof...(kLane);
  return __builtin_shufflevector(a, b, (kHalf * kLanes / 2 + kLane / 2 + kLane % 2 * kLanes)...);
}

/// Fills one vector in each of `rows` rows from the starts of `cols` rows of `from`. Neither count
/// exceeds the lanes of a vector.
template <class T>
void transpose_square(const T* from, std::int64_t from_stride, int rows, int cols, T* to,
                      std::int64_t to_stride) {
  using Vector = typename Simd<T>::Vector;
  constexpr int kLanes = Simd<T>::kLanes;
  constexpr auto kAll = std::make_integer_sequence<int, kLanes>();
  std::array<Vector, kLanes> square;
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i)
    square[i] = i < cols ? Simd<T>::load(from + i * from_stride, rows) : Vector{};
#pragma GCC unroll 4
  for (int round = 1; round < kLanes; round *= 2) {
    const std::array<Vector, kLanes> before = square;
#pragma GCC unroll 8
    for (int i = 0; i < kLanes / 2; ++i) {
      square[2 * i] = interleaved<0>(before[i], before[i + kLanes / 2], kAll);
      square[2 * i + 1] = interleaved<1>(before[i], before[i + kLanes / 2], kAll);
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) {
    if (i < rows) Simd<T>::store(to + i * to_stride, square[i]);
  }
}

}  // namespace

template <class T>
void multiply_panel(const RowBlock<T>& a, const Panel<T>& b, Lookahead& lookahead,
                    const SumTarget<T>& target) {
  static constexpr auto kByVectors = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{multiply_rows<T, kIndex + 1>...};
  }(std::make_integer_sequence<int, kMostPanelVectors>());
  kByVectors[b.vectors - 1](a, b, lookahead, target);
}

template <class T>
void pack_panel(MatrixView<T> b, std::int64_t rows, std::int64_t cols, T* packed) {
  constexpr std::int64_t kLanes = Simd<T>::kLanes;
  const auto lanes = [](std::int64_t left) {
    return static_cast<int>(left < kLanes ? left : kLanes);
  };
  const std::int64_t width = ceil_div(cols, kLanes) * kLanes;
  if (b.is_transposed) {
    for (std::int64_t col = 0; col < cols; col += kLanes) {
      for (std::int64_t row = 0; row < rows; row += kLanes) {
        transpose_square(b.from(row, col).data, b.stride, lanes(rows - row), lanes(cols - col),
                         packed + row * width + col, width);
      }
    }
    return;
  }
  const std::int64_t last = width - kLanes;
  for (const T* from = b.data; rows > 0; --rows, from += b.stride, packed += width) {
#pragma GCC unroll 4
    for (std::int64_t v = 0; v < kMostPanelVectors - 1; ++v) {
      if (v * kLanes < last) Simd<T>::store(packed + v * kLanes, Simd<T>::load(from + v * kLanes));
    }
    Simd<T>::store(packed + last, Simd<T>::load(from + last, lanes(cols - last)));
  }
}

template void multiply_panel(const RowBlock<float>&, const Panel<float>&, Lookahead&,
                             const SumTarget<float>&);
template void multiply_panel(const RowBlock<double>&, const Panel<double>&, Lookahead&,
                             const SumTarget<double>&);
template void pack_panel(MatrixView<float>, std::int64_t, std::int64_t, float*);
template void pack_panel(MatrixView<double>, std::int64_t, std::int64_t, double*);

}  // namespace headrace::cpu

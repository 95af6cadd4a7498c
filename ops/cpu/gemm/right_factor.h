#pragma once

#include "core/block_pool.h"
#include "ops/cpu/gemm/gemm_panel.h"

// Products on one thread, for kernels that make many small ones. The bits are those of `multiply`.
namespace headrace::cpu {

inline constexpr std::int64_t kMostRowsAtOnce = 96;

/// Multiplies at most `kMostRowsAtOnce` rows, which are not transposed, by a panel's whole depth.
template <class T>
void multiply_by_panel(MatrixView<T> a, std::int64_t rows, std::int64_t depth, Panel<T> panel,
                       Lookahead& lookahead, SumTarget<T> target) {
  std::array<const T*, kMostRowsAtOnce> starts;
  const std::int64_t block_depth = PanelLayout<T>::block_depth(depth);
  std::int64_t first = 0;
  do {  // also for no depth at all, which gives zeros
    std::int64_t length = std::min(block_depth, depth - first);
    for (std::int64_t row = 0; row < rows; ++row) starts[row] = a.data + row * a.stride + first;
    const RowBlock<T> block{
        .rows = rows, .depth = length, .starts = starts.data(), .lengths = &length};
    multiply_panel(block, panel, lookahead, target);
    panel.data += length * panel.stride;
    target.adds_to_out = true;
    first += length;
  } while (first < depth);
}

/// A k-by-n matrix, which is packed unless too few rows will be multiplied by it.
template <class T>
class RightFactor {
 public:
  RightFactor(MatrixView<T> b, std::int64_t k, std::int64_t n, std::int64_t rows)
      : b_(b),
        k_(k),
        n_(n),
        panels_(k, n),
        is_in_place_(!b.is_transposed && panels_.padded_cols == n &&
                     (rows <= 12 || b.stride == panels_.cols)),
        packed_(is_in_place_ ? 0 : k * panels_.padded_cols) {
    for (std::int64_t col = 0; col < n && !is_in_place_; col += panels_.cols)
      pack_panel(b.from(0, col), k, std::min(panels_.cols, n - col), packed_.data() + col * k);
  }

  void multiply(MatrixView<T> a, std::int64_t rows, T* out, std::int64_t out_stride) const {
    constexpr int kLanes = Simd<T>::kLanes;
    Lookahead none;
    for (std::int64_t col = 0; col < n_; col += panels_.cols) {
      const std::int64_t width = panels_.width_at(col);
      const Panel<T> panel{is_in_place_ ? b_.data + col : packed_.data() + col * k_,
                           is_in_place_ ? b_.stride : width, static_cast<int>(width / kLanes)};
      const auto last_lanes = static_cast<int>(std::min(width, n_ - col) + kLanes - width);
      multiply_by_panel(a, rows, k_, panel, none, {out, col, col, out_stride, last_lanes, {}});
    }
  }

 private:
  MatrixView<T> b_;
  std::int64_t k_;
  std::int64_t n_;
  PanelLayout<T> panels_;
  bool is_in_place_;
  SmallScratch<T, 2048> packed_;
};

}  // namespace headrace::cpu

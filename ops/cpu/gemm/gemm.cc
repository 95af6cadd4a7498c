#include "ops/cpu/gemm/gemm.h"

#include "core/block_pool.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/quotient.h"
#include "ops/cpu/gemm/gemm_panel.h"
#include "ops/shapes/nn_shapes.h"

namespace headrace::cpu {
namespace {

/// A task is a tile of the output. It goes through the depth once, a block at a time, and takes
/// each block's panels in turn, so that all it works on stays in the second-level cache.
template <class T>
class GemmTasks {
 public:
  GemmTasks(const Gemm<T>& gemm, const Epilogue& epilogue)
      : gemm_(gemm),
        epilogue_(epilogue),
        panels_(gemm.k, gemm.n),
        tile_rows_(tile_rows(static_cast<int>(panels_.cols / kLanes))),
        products_(gemm.batch ? extent(gemm.batch->dims, 0, gemm.batch->dims.rank()) : 1),
        width_(gemm.is_side_by_side ? products_ * gemm.n : gemm.n) {
    if (products_ > 0) choose_tiles();
  }

  void run(const KernelContext& context) const {
    context.parallel_for(products_ * row_tiles_ * col_tiles_, ns_each(),
                         [&](std::int64_t begin, std::int64_t end) { run_tiles(begin, end); });
  }

 private:
  static constexpr std::int64_t kLanes = Simd<T>::kLanes;

  double ns_each() const { return ns_of(rows_, cols_); }

  void run_tiles(std::int64_t begin, std::int64_t end) const {
    const FlushedSubnormals mode(epilogue_.flushes_subnormals);
    const std::int64_t pieces = gemm_.a.most_pieces(panels_.depth);
    const SmallScratch<const T*, 512> starts(pieces * rows_);
    const SmallScratch<std::int64_t, 64> lengths(pieces);
    const SmallScratch<T, 1024> copies(gemm_.a.makes_copies() ? rows_ * panels_.depth : 0);
    const SmallScratch<T, 4096> panel(gemm_.packed_b ? 0 : panels_.cols * panels_.depth);
    RowBlock<T> block{.copies = copies.data(), .starts = starts.data(), .lengths = lengths.data()};
    for (std::int64_t task = begin; task < end; ++task) {
      const std::int64_t strip = quotient(task, col_tiles_);
      const std::int64_t product = quotient(strip, row_tiles_);
      block.first_row = (strip - product * row_tiles_) * rows_;
      block.rows = std::min(rows_, gemm_.m - block.first_row);
      run_tile(product, block, (task - strip * col_tiles_) * cols_, panel.data());
    }
  }

  double ns_of(std::int64_t rows, std::int64_t cols) const {
    // With few rows, reading b takes longer than the arithmetic.
    const double ns_per_weight =
        std::max(kNsPerMultiplyAdd * static_cast<double>(rows), kNsPerByte * sizeof(T));
    const double ns_per_output = epilogue_.ns_per_element + kNsPerByte * sizeof(T);
    return static_cast<double>(cols) * (ns_per_weight * static_cast<double>(gemm_.k) +
                                        ns_per_output * static_cast<double>(rows));
  }

  void choose_tiles() {
    constexpr std::int64_t kCachedBytes = 256 << 10;
    constexpr std::int64_t kMostRows = 240;
    constexpr std::int64_t kLeastRows = 48;
    constexpr double kEnoughTasks = 16;
    constexpr double kLeastTaskNs = 3'000;
    const std::int64_t unit = tile_rows_;
    // Beside a small b, low tiles of whole rows keep the rest yet closer.
    is_small_ = gemm_.k * panels_.padded_cols * std::int64_t{sizeof(T)} <= kCachedBytes;
    const std::int64_t most_cols = is_small_ ? 32 * panels_.cols : 4 * panels_.cols;
    const bool is_low = is_small_ && gemm_.packed_b && panels_.padded_cols > panels_.cols;
    cols_ = even_part(panels_.padded_cols, most_cols, panels_.cols);
    rows_ = even_part(gemm_.m, is_low ? kLeastRows : kMostRows, unit);

    const double wanted_ns = std::max(
        kLeastTaskNs, ns_of(gemm_.m, gemm_.n) * static_cast<double>(products_) / kEnoughTasks);
    const auto halve = [&](std::int64_t& part, std::int64_t total, std::int64_t least,
                           std::int64_t multiple) {
      while (part >= 2 * least && ns_each() > wanted_ns)
        part = even_part(total, quotient_up(part, 2 * multiple) * multiple, multiple);
    };
    if (is_small_) halve(rows_, gemm_.m, 2 * unit, unit);
    halve(cols_, panels_.padded_cols, panels_.cols / 2 + 1, panels_.cols);
    halve(rows_, gemm_.m, is_small_ ? unit : kLeastRows, unit);
    row_tiles_ = quotient_up(gemm_.m, rows_);
    col_tiles_ = quotient_up(gemm_.n, cols_);
  }

  void run_tile(std::int64_t product, RowBlock<T>& block, std::int64_t first_col, T* room) const {
    const auto [a_offset, b_offset] =
        gemm_.batch ? gemm_.batch->offsets(product) : std::pair<std::int64_t, std::int64_t>();
    const std::int64_t end_col = std::min(first_col + cols_, gemm_.n);
    const std::int64_t left = gemm_.is_side_by_side ? product * gemm_.n : 0;
    const std::int64_t top = block.first_row + (gemm_.is_side_by_side ? 0 : product * gemm_.m);
    MatrixView<T> b = gemm_.b;
    b.data += b_offset;
    block.offset = a_offset;
    block.first_col = 0;
    Lookahead lookahead = toward_rows(block.first_row + block.rows);
    do {  // also for no depth at all, which gives zeros
      block.depth = std::min(panels_.depth, gemm_.k - block.first_col);
      gemm_.a.locate(block);
      const std::int64_t next_depth = block.first_col + block.depth;
      const bool is_last = next_depth == gemm_.k;
      for (std::int64_t col = first_col; col < end_col; col += panels_.cols) {
        const std::int64_t width = panels_.width_at(col);
        const std::int64_t cols = std::min(width, end_col - col);
        Panel<T> panel{room, width, static_cast<int>(width / kLanes)};
        if (gemm_.packed_b) {
          panel.data = packed_at(product, block.first_col, col);
          if (!is_small_) {
            lookahead = toward_panel(
                block, col + width < end_col ? packed_at(product, block.first_col, col + width)
                       : is_last ? packed_at(product, 0, end_col < gemm_.n ? end_col : 0)
                                 : packed_at(product, next_depth, first_col));
          }
        } else if (cols == width && reads_in_place(block.rows)) {
          panel.data = b.from(block.first_col, col).data;
          panel.stride = b.stride;
        } else {
          pack_panel(b.from(block.first_col, col), block.depth, cols, room);
        }
        SumTarget<T> target(gemm_.out, top * width_ + left + col, left + col, width_,
                            static_cast<int>(cols + kLanes - width),
                            is_last ? epilogue_.finish : Finish());
        target.adds_to_out = block.first_col > 0;
        multiply_panel(block, panel, lookahead, target);
      }
      block.first_col = next_depth;
    } while (block.first_col < gemm_.k);
    if (epilogue_.apply)
      epilogue_.apply({top * width_ + left + first_col, block.rows, end_col - first_col, width_});
  }

  static std::int64_t lookahead_step(std::int64_t bytes, std::int64_t steps) {
    constexpr std::int64_t kCacheLine = 64;
    return std::min(kCacheLine, quotient_up(bytes, steps));
  }

  Lookahead toward_panel(const RowBlock<T>& block, const T* next) const {
    const T* const end = gemm_.packed_b + products_ * panels_.padded_cols * gemm_.k;
    const std::span panel(next, std::min(panels_.cols * panels_.depth, end - next));
    const auto bytes = std::as_bytes(panel);
    return {{{{}, {}, bytes}},
            2,
            lookahead_step(std::ssize(bytes), quotient_up(block.rows, tile_rows_) * block.depth)};
  }

  /// Beside a small b, what a task waits for is its rows of the other matrices.
  Lookahead toward_rows(std::int64_t row) const {
    const std::int64_t rows = std::min(rows_, gemm_.m - row);
    if (!is_small_ || products_ > 1 || col_tiles_ > 1 || rows == 0 || gemm_.k == 0) return {};
    const auto rows_of = [&](const void* matrix) {
      return std::as_bytes(std::span(static_cast<const T*>(matrix) + row * width_, rows * width_));
    };
    Lookahead lookahead;
    lookahead.ranges[0] = std::as_bytes(gemm_.a.memory_of(row, rows));
    if (epilogue_.finish.addend) lookahead.ranges[1] = rows_of(epilogue_.finish.addend);
    lookahead.ranges[2] = rows_of(gemm_.out);
    std::int64_t bytes = 0;
    for (const auto& range : lookahead.ranges) bytes += std::ssize(range);
    const std::int64_t tiles = quotient_up(rows_, tile_rows_) * quotient_up(gemm_.n, panels_.cols);
    lookahead.step = lookahead_step(bytes, tiles * gemm_.k);
    return lookahead;
  }

  const T* packed_at(std::int64_t product, std::int64_t row, std::int64_t col) const {
    return gemm_.packed_b + (product * panels_.padded_cols + col) * gemm_.k +
           row * panels_.width_at(col);
  }

  /// Rows that lie far apart compete for the same few places in a cache.
  bool reads_in_place(std::int64_t rows) const {
    return !gemm_.b.is_transposed && (rows <= 12 || gemm_.b.stride <= 2 * panels_.cols);
  }

  const Gemm<T>& gemm_;
  const Epilogue& epilogue_;
  PanelLayout<T> panels_;
  std::int64_t tile_rows_;  // that are summed in registers at once
  std::int64_t products_;
  std::int64_t width_;     // of the output
  bool is_small_ = false;  // all of b stays in the cache
  std::int64_t rows_ = 0;
  std::int64_t cols_ = 0;
  std::int64_t row_tiles_ = 0;
  std::int64_t col_tiles_ = 0;
};

}  // namespace

std::pair<std::int64_t, std::int64_t> MatrixBatch::offsets(std::int64_t index) const {
  std::pair<std::int64_t, std::int64_t> result;
  for (int axis = dims.size() - 1; axis >= 0; --axis) {
    const std::int64_t outer = quotient(index, dims[axis]);
    const std::int64_t at = std::exchange(index, outer) - outer * dims[axis];
    result.first += at * a_strides[axis];
    result.second += at * b_strides[axis];
  }
  return result;
}

template <class T>
void LeftMatrix<T>::locate(RowBlock<T>& block) const {
  const T* corner = matrix_.from(block.first_row, block.first_col).data + block.offset;
  const std::int64_t rows = block.rows;
  std::int64_t row_step = matrix_.stride;
  if (matrix_.is_transposed) {
    row_step = 1;
    block.step = rows;
    if (rows != matrix_.stride) {
      for (std::int64_t i = 0; i < block.depth; ++i)
        std::copy_n(corner + i * matrix_.stride, rows, block.copies + i * rows);
      corner = block.copies;
    }
  }
  block.lengths[0] = block.depth;
  const T** const starts = block.starts;
  for (std::int64_t row = 0; row < rows; ++row) starts[row] = corner + row * row_step;
}

template <class T>
void multiply(const KernelContext& context, const Gemm<T>& gemm, const Epilogue& epilogue) {
  if (gemm.m == 0 || gemm.n == 0) return;
  GemmTasks<T>(gemm, epilogue).run(context);
}

template <class T>
Tensor pack_right_factors(MatrixView<T> b, std::int64_t k, std::int64_t n, std::int64_t count) {
  const PanelLayout<T> panels(k, n);
  if (!b.is_transposed && count == 1 && panels.cols == n) return {};
  Tensor packed(kDTypeOf<T>, {count * panels.padded_cols, k});
  T* to = packed.mutable_values<T>().data();
  for (std::int64_t left = 0; left < count * n; left += n) {
    for (std::int64_t col = 0; col < n; to += k * panels.width_at(col), col += panels.cols)
      pack_panel(b.from(0, left + col), k, std::min(panels.cols, n - col), to);
  }
  return packed;
}

template class LeftMatrix<float>;
template class LeftMatrix<double>;
template void multiply(const KernelContext&, const Gemm<float>&, const Epilogue&);
template void multiply(const KernelContext&, const Gemm<double>&, const Epilogue&);
template Tensor pack_right_factors(MatrixView<float>, std::int64_t, std::int64_t, std::int64_t);
template Tensor pack_right_factors(MatrixView<double>, std::int64_t, std::int64_t, std::int64_t);

}  // namespace headrace::cpu

#pragma once

#include "ops/cpu/base/quotient.h"
#include "ops/cpu/gemm/gemm.h"
#include "ops/cpu/gemm/sum_tile.h"

// A panel is as many columns of a right factor as are summed in registers at once.
namespace headrace::cpu {

inline constexpr int kMostPanelVectors = kVectorRegisters / 8;

/// As many rows as there are registers for, of sums and of addresses.
constexpr int tile_rows(int vectors) {
  return std::min(8, (kVectorRegisters - vectors - 1) / vectors);
}

/// The length of the fewest parts of at most `most` that are about equal. It is a multiple of
/// `unit`, unless there is one part.
inline std::int64_t even_part(std::int64_t total, std::int64_t most, std::int64_t unit) {
  if (total <= most) return total;
  return quotient_up(quotient_up(total, quotient_up(total, most)), unit) * unit;
}

/// How a right factor is cut. Packed, it is one panel after the other, each with all of its depth.
template <class T>
struct PanelLayout {
  static constexpr std::int64_t kLanes = Simd<T>::kLanes;

  PanelLayout(std::int64_t k, std::int64_t n)
      : padded_cols(quotient_up(n, kLanes) * kLanes),
        cols(even_part(padded_cols, kMostPanelVectors * kLanes, kLanes)),
        depth(block_depth(k)) {}

  static std::int64_t block_depth(std::int64_t k) { return even_part(k, kMostBlockDepth, 16); }
  std::int64_t width_at(std::int64_t col) const { return std::min(cols, padded_cols - col); }

  std::int64_t padded_cols;
  std::int64_t cols;   // of each panel but the last
  std::int64_t depth;  // of each block but the last
};

/// One block of the depth of a panel.
template <class T>
struct Panel {
  const T* data;
  std::int64_t stride;  // between its rows, of which whole vectors are read
  int vectors;
};

/// Memory that will be needed next. It is asked for a little at a time, between multiply-adds.
struct Lookahead {
  /// Where to start asking during a tile of this depth.
  const std::byte* take(std::int64_t depth) {
    while (current + 1 < ranges.size() && ranges[current].empty()) ++current;
    std::span<const std::byte>& range = ranges[current];
    const std::byte* const start = range.data();
    range = range.subspan(std::min<std::size_t>(range.size(), depth * step));
    return start;
  }

  std::array<std::span<const std::byte>, 3> ranges;
  std::size_t current = 0;
  std::int64_t step = 0;  // in bytes, for each step through the depth
};

template <class T>
void multiply_panel(const RowBlock<T>& a, const Panel<T>& b, Lookahead& lookahead,
                    const SumTarget<T>& target);

/// Copies the first rows and columns of `b`, with zeros to fill up each row's last vector.
template <class T>
void pack_panel(MatrixView<T> b, std::int64_t rows, std::int64_t cols, T* packed);

}  // namespace headrace::cpu

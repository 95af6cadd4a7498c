#pragma once

#include "ops/cpu/gemm/gemm.h"
#include "ops/cpu/gemm/sum_tile.h"

// A panel is as many columns of a right factor as are summed in registers at once.
namespace headrace::cpu {

inline constexpr int kMostPanelVectors = kVectorRegisters / 8;

/// As many rows as there are registers for, of sums and of addresses.
constexpr int tile_rows(int vectors) {
  return std::min(8, (kVectorRegisters - vectors - 1) / vectors);
}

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

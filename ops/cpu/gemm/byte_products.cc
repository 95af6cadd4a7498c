#include "ops/cpu/gemm/byte_products.h"

#include <cstring>
#include <numeric>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "ops/cpu/base/kernels.h"
#include "ops/cpu/gemm/byte_tiles.h"

namespace headrace::cpu {
namespace {

#ifdef __AVX512VNNI__
constexpr int kQuadLanes = 16;
constexpr int kByteTileRows = 6;
constexpr int kBytePanelVectors = 4;
#else
constexpr int kQuadLanes = 8;
constexpr int kByteTileRows = 4;
constexpr int kBytePanelVectors = 2;
#endif
constexpr std::int64_t kBytePanelWidth = std::int64_t{kQuadLanes} * kBytePanelVectors;

/// Each lane is a sum, or four bytes.
using Quads = std::int32_t __attribute__((vector_size(4 * kQuadLanes)));

/// Adds to each lane the products of its four unsigned bytes of `a` and signed bytes of `b`.
template <bool kIsNarrow>
Quads add_quad_products(Quads sums, Quads a, Quads b) {
#if defined(__AVX512VNNI__)
  return Quads(_mm512_dpbusd_epi32(__m512i(sums), __m512i(a), __m512i(b)));
#elif defined(__AVX2__)
  // The instruction for bytes saturates where the sum of two products does not fit 16 bits.
  if constexpr (kIsNarrow) {
    const __m256i pairs = _mm256_maddubs_epi16(__m256i(a), __m256i(b));
    return sums + Quads(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
  }
  const __m256i even = _mm256_madd_epi16(__m256i(a & 0x00ff00ff),
                                         _mm256_srai_epi16(_mm256_slli_epi16(__m256i(b), 8), 8));
  const __m256i odd =
      _mm256_madd_epi16(_mm256_srli_epi16(__m256i(a), 8), _mm256_srai_epi16(__m256i(b), 8));
  return sums + Quads(even) + Quads(odd);
#else
  for (int bit = 0; bit < 32; bit += 8) sums += (a >> bit & 0xff) * (b << (24 - bit) >> 24);
  return sums;
#endif
}

using ByteTile = std::array<std::array<Quads, kBytePanelVectors>, kByteTileRows>;

template <bool kIsNarrow, int kRows>
void multiply_byte_tile(const std::uint8_t* rows, std::int64_t quads, const std::int8_t* panel,
                        ByteTile& tile) {
  Quads sums[kRows][kBytePanelVectors] = {};  // NOLINT(modernize-avoid-c-arrays): kept in registers
  for (std::int64_t quad = 0; quad < quads; ++quad, panel += 4 * kBytePanelWidth) {
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      std::int32_t four = 0;
      std::memcpy(&four, rows + 4 * (row * quads + quad), 4);
#pragma GCC unroll 4
      for (int v = 0; v < kBytePanelVectors; ++v) {
        Quads columns;
        std::memcpy(&columns, panel + v * sizeof(Quads), sizeof(Quads));
        sums[row][v] = add_quad_products<kIsNarrow>(sums[row][v], Quads{} + four, columns);
      }
    }
  }
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < kBytePanelVectors; ++v) tile[row][v] = sums[row][v];
  }
}

template <bool kIsNarrow, int kRows = kByteTileRows>
void multiply_byte_rows(std::int64_t count, const std::uint8_t* rows, std::int64_t quads,
                        const std::int8_t* panel, ByteTile& tile) {
  if (count == kRows) return multiply_byte_tile<kIsNarrow, kRows>(rows, quads, panel, tile);
  if constexpr (kRows > 1)
    multiply_byte_rows<kIsNarrow, kRows - 1>(count, rows, quads, panel, tile);
}

/// Whole steps of the tile registers, where that wastes little.
std::int64_t quads_for(std::int64_t depth) {
  const std::int64_t unit = depth > 8 * ByteTiles::kQuads ? ByteTiles::kQuads : 1;
  return ceil_div(depth, 4 * unit) * unit;
}

/// A left factor as unsigned bytes, with each row filled up to whole quads.
struct UnsignedRows {
  UnsignedRows(const Tensor& a, std::int64_t count, std::int64_t depth, bool needs_sums)
      : shift(a.dtype() == DType::kInt8 ? 128 : 0), sums(Tensor::zeros(DType::kInt32, {count})) {
    const std::int64_t stride = 4 * quads_for(depth);
    const bool is_ready = shift == 0 && stride == depth;
    bytes = is_ready ? a : Tensor::zeros(DType::kUInt8, {count, stride});
    const auto* const from = static_cast<const std::uint8_t*>(a.data());
    for (std::int64_t row = 0; row < count; ++row) {
      if (!is_ready) {
        std::transform(from + row * depth, from + (row + 1) * depth,
                       bytes.mutable_values<std::uint8_t>().data() + row * stride,
                       [flip = shift](std::uint8_t byte) { return byte ^ flip; });
      }
      const std::uint8_t* const own = bytes.values<std::uint8_t>().data() + row * stride;
      if (needs_sums)
        sums.mutable_values<std::int32_t>()[row] = std::accumulate(own, own + depth, 0);
    }
  }

  std::int32_t shift;
  Tensor bytes;
  Tensor sums;
};

/// Some columns of a product, for a thread to fill.
class ByteColumns {
 public:
  ByteColumns(const UnsignedRows& a, std::int32_t a_zero, const PackedBytes& b,
              std::span<const std::int32_t> b_zeros, std::int64_t left, std::int32_t* product)
      : a_(a),
        is_narrow_(b.is_narrow),
        quads_(b.panels.shape()[1]),
        panel_(b.panels.values<std::int8_t>().data() + 4 * left * quads_),
        width_(std::min(kBytePanelWidth, b.columns - left)),
        stride_(b.columns),
        out_(product + left) {
    // The sum of (a - p)(b - q) is that of ab, less q times that of a, less p times that of b - q.
    const std::span column_sums = b.column_sums.values<std::int32_t>().subspan(left);
    for (std::int64_t col = 0; col < width_; ++col) {
      zeros_[col] = b_zeros[b_zeros.size() == 1 ? 0 : left + col] + b.shift;
      offsets_[col] = static_cast<std::int32_t>((a_zero + a.shift) *
                                                (column_sums[col] - b.depth * zeros_[col]));
    }
  }

  void fill(std::int64_t top, std::int64_t bottom) const {
#ifdef __AVX512VNNI__
    if (bottom - top >= ByteTiles::kRows && quads_ % ByteTiles::kQuads == 0 &&
        ByteTiles::are_available()) {
      const ByteTiles in_use;
      alignas(64) std::array<std::int32_t, ByteTiles::kRows * ByteTiles::kCols> sums;
      for (; top + ByteTiles::kRows <= bottom; top += ByteTiles::kRows) {
        ByteTiles::multiply(row_at(top), quads_, panel_, sums.data());
        store(sums.data(), top, ByteTiles::kRows);
      }
    }
#endif
    for (; top < bottom; top += kByteTileRows) {
      const std::int64_t height = std::min<std::int64_t>(kByteTileRows, bottom - top);
      ByteTile tile;
      (is_narrow_ ? multiply_byte_rows<true> : multiply_byte_rows<false>)(height, row_at(top),
                                                                          quads_, panel_, tile);
      store(reinterpret_cast<const std::int32_t*>(tile.data()), top, height);
    }
  }

 private:
  const std::uint8_t* row_at(std::int64_t row) const {
    return a_.bytes.values<std::uint8_t>().data() + 4 * row * quads_;
  }

  void store(const std::int32_t* __restrict sums, std::int64_t top, std::int64_t height) const {
    const std::int32_t* const row_sums = a_.sums.values<std::int32_t>().data();
    const std::int64_t width = width_;
    for (std::int64_t row = top; row < top + height; ++row, sums += kBytePanelWidth) {
      const std::int32_t row_sum = row_sums[row];
      std::int32_t* __restrict const to = out_ + row * stride_;
#pragma GCC ivdep
      for (std::int64_t col = 0; col < width; ++col)
        to[col] = sums[col] - zeros_[col] * row_sum - offsets_[col];
    }
  }

  const UnsignedRows& a_;
  bool is_narrow_;
  std::int64_t quads_;
  const std::int8_t* panel_;
  std::int64_t width_;
  std::int64_t stride_;
  std::int32_t* out_;
  std::array<std::int32_t, kBytePanelWidth> zeros_{};
  std::array<std::int32_t, kBytePanelWidth> offsets_{};
};

}  // namespace

PackedBytes::PackedBytes(const Tensor& matrix)
    : depth(matrix.shape()[0]),
      columns(matrix.shape()[1]),
      shift(matrix.dtype() == DType::kUInt8 ? -128 : 0),
      panels(Tensor::zeros(DType::kInt8, {ceil_div(columns, kBytePanelWidth), quads_for(depth),
                                          kBytePanelWidth, 4})),
      column_sums(Tensor::zeros(DType::kInt32, {columns})) {
  const auto* const from = static_cast<const std::int8_t*>(matrix.data());
  std::int8_t* const to = panels.mutable_values<std::int8_t>().data();
  std::int32_t* const sums = column_sums.mutable_values<std::int32_t>().data();
  const std::int64_t quads = panels.shape()[1];
  for (std::int64_t row = 0; row < depth; ++row) {
    for (std::int64_t col = 0; col < columns; ++col) {
      const auto byte = static_cast<std::int8_t>(from[row * columns + col] ^ shift);
      to[((col / kBytePanelWidth * quads + row / 4) * kBytePanelWidth + col % kBytePanelWidth) * 4 +
         row % 4] = byte;
      sums[col] += byte;
    }
  }
  is_narrow = std::ranges::all_of(panels.values<std::int8_t>(),
                                  [](int byte) { return std::abs(byte) <= 64; });
}

void multiply_bytes(const KernelContext& context, const Tensor& a, std::int32_t a_zero,
                    const PackedBytes& b, const Tensor& b_zeros, Tensor& product) {
  constexpr std::int64_t kBlockRows = std::int64_t{16} * kByteTileRows;
  const std::int64_t count = product.size() / b.columns;
  const std::span zeros = b_zeros.values<std::int32_t>();
  const UnsignedRows rows(a, count, b.depth, std::ranges::count(zeros, -b.shift) != b_zeros.size());
  const std::int64_t panels = b.panels.shape()[0];
  const std::int64_t quads = b.panels.shape()[1];
  std::int32_t* const out = product.mutable_values<std::int32_t>().data();
  const auto multiply_blocks = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t block = begin; block < end; ++block) {
      const std::int64_t top = block / panels * kBlockRows;
      ByteColumns(rows, a_zero, b, zeros, block % panels * kBytePanelWidth, out)
          .fill(top, std::min(count, top + kBlockRows));
    }
  };
  constexpr double kNsPerQuad = 0.025;
  context.parallel_for(ceil_div(count, kBlockRows) * panels,
                       kNsPerQuad * static_cast<double>((4 + std::min(count, kBlockRows)) *
                                                        kBytePanelWidth * (quads + 8)),
                       multiply_blocks);
}

}  // namespace headrace::cpu

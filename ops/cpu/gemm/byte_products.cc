#include "ops/cpu/gemm/byte_products.h"

#include <cstring>
#include <numeric>

#include <immintrin.h>

#include "ops/cpu/base/kernels.h"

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
inline Quads add_quad_products(Quads sums, Quads a, Quads b) {
#if defined(__AVX512VNNI__)
  return Quads(_mm512_dpbusd_epi32(__m512i(sums), __m512i(a), __m512i(b)));
#elif defined(__AVX2__)
  // In 16 bits, since the instruction for bytes saturates.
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

template <int kRows>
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
        sums[row][v] = add_quad_products(sums[row][v], Quads{} + four, columns);
      }
    }
  }
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < kBytePanelVectors; ++v) tile[row][v] = sums[row][v];
  }
}

template <int kRows = kByteTileRows>
void multiply_byte_rows(std::int64_t count, const std::uint8_t* rows, std::int64_t quads,
                        const std::int8_t* panel, ByteTile& tile) {
  if (count == kRows) return multiply_byte_tile<kRows>(rows, quads, panel, tile);
  if constexpr (kRows > 1) multiply_byte_rows<kRows - 1>(count, rows, quads, panel, tile);
}

/// A left factor as unsigned bytes, with each row filled up to whole quads.
struct UnsignedRows {
  UnsignedRows(const Tensor& a, std::int64_t count, std::int64_t depth)
      : shift(a.dtype() == DType::kInt8 ? 128 : 0), sums(DType::kInt32, {count}) {
    const std::int64_t stride = 4 * ceil_div(depth, 4);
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
      sums.mutable_values<std::int32_t>()[row] = std::accumulate(own, own + depth, 0);
    }
  }

  std::int32_t shift;
  Tensor bytes;
  Tensor sums;
};

}  // namespace

PackedBytes::PackedBytes(const Tensor& matrix)
    : depth(matrix.shape()[0]),
      columns(matrix.shape()[1]),
      shift(matrix.dtype() == DType::kUInt8 ? -128 : 0),
      panels(Tensor::zeros(DType::kInt8, {ceil_div(columns, kBytePanelWidth), ceil_div(depth, 4),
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
}

void multiply_bytes(const KernelContext& context, const Tensor& a, std::int32_t a_zero,
                    const PackedBytes& b, const Tensor& b_zeros, Tensor& product) {
  constexpr std::int64_t kBlockRows = std::int64_t{16} * kByteTileRows;
  const std::int64_t count = product.size() / b.columns;
  const UnsignedRows rows(a, count, b.depth);
  const std::int64_t panels = b.panels.shape()[0];
  const std::int64_t quads = b.panels.shape()[1];
  std::int32_t* const out = product.mutable_values<std::int32_t>().data();
  const auto multiply_blocks = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t block = begin; block < end; ++block) {
      const std::int64_t left = block % panels * kBytePanelWidth;
      const std::int64_t width = std::min(kBytePanelWidth, b.columns - left);
      // The sum of (a - p)(b - q) is that of ab, less q times that of a, less p times that of b -
      // q.
      std::array<std::int32_t, kBytePanelWidth> zeros{};
      std::array<std::int32_t, kBytePanelWidth> offsets{};
      for (std::int64_t col = 0; col < width; ++col) {
        zeros[col] = b_zeros.values<std::int32_t>()[b_zeros.size() == 1 ? 0 : left + col] + b.shift;
        offsets[col] = static_cast<std::int32_t>(
            (a_zero + rows.shift) *
            (b.column_sums.values<std::int32_t>()[left + col] - b.depth * zeros[col]));
      }
      const std::int64_t bottom = std::min(count, (block / panels + 1) * kBlockRows);
      for (std::int64_t top = block / panels * kBlockRows; top < bottom; top += kByteTileRows) {
        const std::int64_t height = std::min<std::int64_t>(kByteTileRows, bottom - top);
        ByteTile tile;
        multiply_byte_rows(height, rows.bytes.values<std::uint8_t>().data() + 4 * top * quads,
                           quads, b.panels.values<std::int8_t>().data() + 4 * left * quads, tile);
        for (std::int64_t row = 0; row < height; ++row) {
          std::array<std::int32_t, kBytePanelWidth> sums;
          std::memcpy(sums.data(), tile[row].data(), sizeof(sums));
          const std::int32_t row_sum = rows.sums.values<std::int32_t>()[top + row];
          std::int32_t* __restrict const to = out + (top + row) * b.columns + left;
          for (std::int64_t col = 0; col < width; ++col)
            to[col] = sums[col] - zeros[col] * row_sum - offsets[col];
        }
      }
    }
  };
  constexpr double kNsPerQuad = 0.025;
  context.parallel_for(ceil_div(count, kBlockRows) * panels,
                       kNsPerQuad * static_cast<double>((4 + std::min(count, kBlockRows)) *
                                                        kBytePanelWidth * (quads + 8)),
                       multiply_blocks);
}

}  // namespace headrace::cpu

#include "ops/cpu/gemm/byte_tiles.h"

#ifdef __AVX512VNNI__
#include <array>

#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace headrace::cpu {
namespace {

struct alignas(64) TileShapes {
  std::uint8_t palette = 1;
  std::array<std::uint8_t, 15> reserved = {};
  std::array<std::uint16_t, 16> bytes_per_row = {64, 64, 64, 64, 64, 64, 64, 64};
  std::array<std::uint8_t, 16> rows = {16, 16, 16, 16, 16, 16, 16, 16};
};
constexpr TileShapes kTileShapes;

// GCC ignores a target on a constructor's definition.
[[gnu::target("amx-tile")]] void load_tile_shapes() { _tile_loadconfig(&kTileShapes); }
[[gnu::target("amx-tile")]] void release_tiles() { _tile_release(); }

}  // namespace

bool ByteTiles::are_available() {
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  static const bool is_granted = syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  return is_granted;
}

ByteTiles::ByteTiles() { load_tile_shapes(); }
ByteTiles::~ByteTiles() { release_tiles(); }

[[gnu::target("amx-tile,amx-int8")]] void ByteTiles::multiply(const std::uint8_t* rows,
                                                              std::int64_t quads,
                                                              const std::int8_t* panel,
                                                              std::int32_t* sums) {
  constexpr std::int64_t kStride = 4 * kCols;
  asm volatile("" ::: "memory");  // GCC does not know that tiles are loaded from memory
  _tile_zero(0);
  _tile_zero(1);
  _tile_zero(2);
  _tile_zero(3);
  for (std::int64_t quad = 0; quad < quads; quad += kQuads, panel += kQuads * kStride) {
    _tile_loadd(4, rows + 4 * quad, 4 * quads);
    _tile_loadd(5, panel, kStride);
    _tile_dpbusd(0, 4, 5);
    _tile_loadd(6, panel + 64, kStride);
    _tile_dpbusd(1, 4, 6);
    _tile_loadd(7, panel + 128, kStride);
    _tile_dpbusd(2, 4, 7);
    _tile_loadd(5, panel + 192, kStride);
    _tile_dpbusd(3, 4, 5);
  }
  _tile_stored(0, sums, kStride);
  _tile_stored(1, sums + 16, kStride);
  _tile_stored(2, sums + 32, kStride);
  _tile_stored(3, sums + 48, kStride);
}

}  // namespace headrace::cpu
#endif

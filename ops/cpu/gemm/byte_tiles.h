#pragma once

#include <cstdint>

// Products of bytes on the tile registers of Intel's AMX.
namespace headrace::cpu {

/// A thread's use of the tile registers, which it has while this lives.
class ByteTiles {
 public:
  static constexpr std::int64_t kRows = 16;
  static constexpr std::int64_t kCols = 64;
  static constexpr std::int64_t kQuads = 16;  // of the depth, in one step

  /// Whether the processor has them, and the system lets this process use them.
  static bool are_available();

  ByteTiles();
  ByteTiles(const ByteTiles&) = delete;
  ByteTiles& operator=(const ByteTiles&) = delete;
  ~ByteTiles();

  /// Fills kRows by kCols `sums`. `quads` is a multiple of kQuads, and `panel` is of `PackedBytes`.
  static void multiply(const std::uint8_t* rows, std::int64_t quads, const std::int8_t* panel,
                       std::int32_t* sums);
};

}  // namespace headrace::cpu

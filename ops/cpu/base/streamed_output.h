#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/block_pool.h"

namespace headrace::cpu {

/// One thread's way into an output that is too large for the caches. An ordinary store first reads
/// the line that it overwrites, so this has each tile computed aside, and stores it without that.
class StreamedOutput {
 public:
  /// Short enough for the reads of one tile to overlap the stores of the last.
  static constexpr std::int64_t kUsualTile = 1024;

  static bool suits(std::int64_t bytes) { return bytes >= (32 << 20); }

  StreamedOutput(void* output, std::size_t element_size, std::int64_t longest_tile = kUsualTile);
  StreamedOutput(const StreamedOutput&) = delete;
  StreamedOutput& operator=(const StreamedOutput&) = delete;
  ~StreamedOutput();

  /// Names an input of the output's shape. Its next tile is asked for while one is stored.
  void read_ahead(const void* input, std::size_t element_size);

  /// What stands in for the output while the tile that starts at this element is computed.
  std::byte* stand_in(std::int64_t first) const { return tile_.data() - first * element_size_; }
  void store(std::int64_t first, std::int64_t count) const;

 private:
  struct Input {
    const std::byte* data;
    std::int64_t element_size;
  };

  std::byte* output_;
  std::int64_t element_size_;
  Scratch<std::byte> tile_;
  std::array<Input, 4> inputs_{};
  std::size_t input_count_ = 0;
};

}  // namespace headrace::cpu

#pragma once

#include <deque>
#include <functional>
#include <mutex>

namespace headrace::cuda {

/// Freed device memory that waits to be asked for again, with the same size and on the same stream.
/// That keeps the stream's order, and spares a short run two calls to the driver.
class IdleBlocks {
 public:
  struct Block {
    void* data;
    std::size_t bytes;
    int stream;
  };

  static constexpr std::size_t kMostBlocks = 64;

  /// `free` gets the blocks that do not fit, the oldest first.
  IdleBlocks(std::size_t most_bytes, std::function<void(const Block&)> free)
      : most_bytes_(most_bytes), free_(std::move(free)) {}

  /// Null if there is none.
  void* take(std::size_t bytes, int stream);
  void put(const Block& block);
  void clear();

 private:
  void free_oldest();

  std::size_t most_bytes_;
  std::function<void(const Block&)> free_;
  std::mutex mutex_;
  std::deque<Block> blocks_;  // the newest first
  std::size_t bytes_ = 0;
};

}  // namespace headrace::cuda

#include "ops/cuda/runtime/idle_blocks.h"

#include <algorithm>

namespace headrace::cuda {

void* IdleBlocks::take(std::size_t bytes, int stream) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(
      blocks_, [&](const Block& block) { return block.bytes == bytes && block.stream == stream; });
  if (found == blocks_.end()) return nullptr;
  void* data = found->data;
  blocks_.erase(found);
  bytes_ -= bytes;
  return data;
}

void IdleBlocks::put(const Block& block) {
  if (block.bytes > most_bytes_) return free_(block);
  const std::lock_guard lock(mutex_);
  blocks_.push_front(block);
  bytes_ += block.bytes;
  while (bytes_ > most_bytes_ || blocks_.size() > kMostBlocks) free_oldest();
}

void IdleBlocks::clear() {
  const std::lock_guard lock(mutex_);
  while (!blocks_.empty()) free_oldest();
}

void IdleBlocks::free_oldest() {
  free_(blocks_.back());
  bytes_ -= blocks_.back().bytes;
  blocks_.pop_back();
}

}  // namespace headrace::cuda

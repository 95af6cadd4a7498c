#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>

#include <headrace/kernel.h>

#include "core/process/fork.h"
#include "datasets/blocks.h"

namespace headrace {

/// An epoch's elements, in blocks of at least one row.
using CachedBlocks = std::vector<Components>;
using ShuffleSeeds = std::array<std::int64_t, 2>;

/// What all readers of one shuffle or one cache share. As in TensorFlow, it belongs to the dataset
/// object, and so to every pipeline that is derived from that. Thread-safe.
class StageHistory final : public Object {
 public:
  static constexpr std::string_view kKind = "the history of a stage";

  explicit StageHistory(std::optional<ShuffleSeeds> seeds = {}) : seeds_(seeds) {}

  /// The one that the session keeps for the node. Null if each dataset is to have its own.
  static std::shared_ptr<StageHistory> kept_for(const KernelSetup& setup);

  /// Null until the cache is full.
  std::shared_ptr<const CachedBlocks> blocks() const;
  /// The first reader to reach the end decides what the cache holds.
  void complete(CachedBlocks blocks);
  void replace_blocks(std::shared_ptr<const CachedBlocks> blocks);

  /// For a shuffle that states none. Restoring an iterator's state changes them.
  std::optional<ShuffleSeeds> seeds() const;
  void set_seeds(ShuffleSeeds seeds);

  std::atomic<std::uint64_t> orders_drawn = 0;

 private:
  mutable ForkSafeMutex mutex_;
  std::shared_ptr<const CachedBlocks> blocks_;
  std::optional<ShuffleSeeds> seeds_;
};

}  // namespace headrace

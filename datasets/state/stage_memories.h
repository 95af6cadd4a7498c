#pragma once

#include "datasets/dataset.h"
#include "datasets/stages/stage_history.h"
#include "datasets/state/archive.h"

namespace headrace {

/// A shuffle or a cache, whose history is part of the state of an iterator that reads it.
struct StageMemory {
  std::uint64_t site;
  std::shared_ptr<StageHistory> history;
  /// For a cache that might get other elements if it were filled again.
  bool keeps_blocks;

  /// What a state must hold of the cache's contents.
  std::optional<CachedBlocks> kept_blocks() const;
  void restore_blocks(std::optional<CachedBlocks> blocks) const;
};

/// Those that `dataset` reaches and that are not yet in `seen`, to which they are added.
std::vector<StageMemory> memories_of(const Dataset& dataset, std::set<const Object*>& seen);

}  // namespace headrace

#include "datasets/state/stage_memories.h"

namespace headrace {

std::optional<CachedBlocks> StageMemory::kept_blocks() const {
  const auto blocks = keeps_blocks ? history->blocks() : nullptr;
  return blocks ? std::optional(*blocks) : std::nullopt;
}

void StageMemory::restore_blocks(std::optional<CachedBlocks> blocks) const {
  if (!keeps_blocks) return;
  history->replace_blocks(blocks ? std::make_shared<const CachedBlocks>(*std::move(blocks))
                                 : nullptr);
}

std::vector<StageMemory> memories_of(const Dataset& dataset, std::set<const Object*>& seen) {
  std::vector<StageMemory> memories;
  std::set<const Dataset*> visited;
  for (std::vector pending = {&dataset}; !pending.empty();) {
    const Dataset& stage = *pending.back();
    pending.pop_back();
    if (stage.history && seen.insert(stage.history.get()).second)
      memories.push_back({stage.facts().site, stage.history, stage.facts().may_vary});
    for (const Tensor& input : stage.facts().handles) {
      for (const Handle& handle :
           std::span(static_cast<const Handle*>(input.data()), input.size())) {
        const auto* earlier = dynamic_cast<const Dataset*>(handle.get());
        if (earlier && visited.insert(earlier).second) pending.push_back(earlier);
      }
    }
  }
  return memories;
}

}  // namespace headrace

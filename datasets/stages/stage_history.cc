#include "datasets/stages/stage_history.h"

#include "ops/data/dataset_attrs.h"
#include "ops/runtime/resources.h"

namespace headrace {

std::shared_ptr<StageHistory> StageHistory::kept_for(const KernelSetup& setup) {
  const std::string key = history_key(setup.node);
  return key.empty() ? nullptr : setup.resources.named<StageHistory>(key);
}

std::shared_ptr<const CachedBlocks> StageHistory::blocks() const {
  const std::lock_guard lock(mutex_);
  return blocks_;
}

std::optional<ShuffleSeeds> StageHistory::seeds() const {
  const std::lock_guard lock(mutex_);
  return seeds_;
}

void StageHistory::set_seeds(ShuffleSeeds seeds) {
  const std::lock_guard lock(mutex_);
  seeds_ = seeds;
}

void StageHistory::complete(CachedBlocks blocks) {
  const std::lock_guard lock(mutex_);
  if (!blocks_) blocks_ = std::make_shared<const CachedBlocks>(std::move(blocks));
}

void StageHistory::replace_blocks(std::shared_ptr<const CachedBlocks> blocks) {
  const std::lock_guard lock(mutex_);
  blocks_.swap(blocks);
}

}  // namespace headrace

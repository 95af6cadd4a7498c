#pragma once

#include "core/philox.h"
#include "datasets/stages/stage_history.h"

namespace headrace {

/// Gives each epoch of a shuffle its random numbers, whichever iterator reads it.
class ShuffleOrders final : public Object {
 public:
  /// Without `seeds`, it takes those of the history.
  ShuffleOrders(std::optional<ShuffleSeeds> seeds, bool reshuffles,
                std::shared_ptr<StageHistory> history)
      : seeds_(seeds), reshuffles_(reshuffles), history_(std::move(history)) {}

  PhiloxStream next() const;
  const std::shared_ptr<StageHistory>& history() const { return history_; }

 private:
  std::optional<ShuffleSeeds> seeds_;
  bool reshuffles_;
  std::shared_ptr<StageHistory> history_;
};

/// Gives the orders for each dataset that a shuffle's node makes.
std::function<std::shared_ptr<const ShuffleOrders>(const KernelContext&)> shuffle_orders_for(
    const KernelSetup& setup);

}  // namespace headrace

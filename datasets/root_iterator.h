#pragma once

#include "datasets/dataset.h"
#include "ops/runtime/random_scope.h"

namespace headrace {

/// A consumer's iterator: that of the last stage, with the streams of the pipeline's random nodes.
class RootIterator {
 public:
  /// `seed` is for the settled random nodes of a shard.
  explicit RootIterator(const Dataset& dataset, std::optional<std::uint64_t> seed = {});

  bool next(Components& element, Cancellation& cancellation);
  /// For a caller that is not inside a run.
  bool next(Components& element, const std::function<bool()>& should_cancel);

 private:
  std::shared_ptr<RandomScope> scope_;
  std::unique_ptr<Iterator, DeleteInTurn<Iterator>> iterator_;
};

}  // namespace headrace

#pragma once

#include "datasets/dataset.h"
#include "ops/runtime/random_scope.h"

namespace headrace {

/// A consumer's iterator: that of the last stage, with the streams of the pipeline's random nodes.
class RootIterator {
 public:
  explicit RootIterator(const Dataset& dataset, std::shared_ptr<RandomScope> scope =
                                                    std::make_shared<RandomScope>(std::nullopt));

  bool next(Components& element, Cancellation& cancellation);
  /// For a caller that is not inside a run.
  bool next(Components& element, const std::function<bool()>& should_cancel);
  /// Any other work of such a caller on the last stage.
  void work_on(const std::function<bool()>& should_cancel,
               const std::function<void(Iterator&, Cancellation&)>& work);
  Iterator& last_stage() { return *iterator_; }

 private:
  RandomScope::Place place() const;
  template <class Work>
  auto outside_a_run(const std::function<bool()>& should_cancel, const Work& work);

  std::shared_ptr<RandomScope> scope_;
  std::unique_ptr<Iterator, DeleteInTurn<Iterator>> iterator_;
};

}  // namespace headrace

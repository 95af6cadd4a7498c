#pragma once

#include <optional>

#include <headrace/datasets.h>

#include "workbench/subject.h"

namespace headrace::workbench {

/// One client that does a subject's unit of work again and again: a run or, where the run gives a
/// dataset, one element. A pipeline that ends is started again, which is not timed.
class Stepper {
 public:
  /// `restart` gives a fresh instance, for when an iterator in the graph has run out.
  using Restart = std::function<std::shared_ptr<const Instance>()>;
  Stepper(std::shared_ptr<const Instance> instance, Restart restart);

  bool is_pipeline() const { return dataset_.has_value() || has_iterator_; }
  /// The mean over `count` units.
  double seconds_per_step(std::int64_t count);
  /// Works for about this long, and returns how many units that was. Loops that some later run
  /// would compile are compiled now, so that speed does not change while it is measured.
  std::int64_t warm_up(double seconds);

 private:
  /// Returns false if the pipeline had ended.
  bool step();
  void start_again();

  std::shared_ptr<const Instance> instance_;
  Restart restart_;
  Watchdog watchdog_;
  bool has_iterator_ = false;
  std::vector<Tensor> feeds_;
  std::vector<Tensor> results_;
  Tensor dataset_;
  std::optional<DatasetIterator> iterator_;
};

}  // namespace headrace::workbench

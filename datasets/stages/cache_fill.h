#pragma once

#include "datasets/dataset.h"
#include "datasets/forwarder.h"

namespace headrace {

/// The reading of a cache's input that fills it. As in TensorFlow, an input of known length is
/// finished with its last element.
class CacheFill {
 public:
  explicit CacheFill(const Dataset& source)
      : input_(source.iterate()), unseen_(source.facts().cardinality.value_or(kNoLimit)) {}

  std::int64_t pass(const Demand& demand) {
    // A block may be read early, and that must not be what finishes the cache.
    const std::int64_t rows = demand.pass_to(*input_, std::max<std::int64_t>(unseen_ - 1, 1));
    unseen_ -= rows;
    is_finished_ |= rows == 0 || unseen_ == 0;
    return rows;
  }
  bool is_finished() const { return is_finished_; }
  bool has_blocks() const { return input_->has_blocks(); }
  void transfer(Archive& archive) { archive(*input_, unseen_, is_finished_); }

 private:
  std::unique_ptr<Iterator> input_;
  std::int64_t unseen_;
  bool is_finished_ = false;
};

}  // namespace headrace

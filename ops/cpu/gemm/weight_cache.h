#pragma once

#include <memory>
#include <mutex>

#include <headrace/tensor.h>

#include "core/process/fork.h"

namespace headrace::cpu {

/// `count` k-by-n right factors that lie side by side in one tensor, or in its transpose.
struct WeightMatrices {
  std::int64_t k;
  std::int64_t n;
  std::int64_t count = 1;
  bool is_transposed = false;

  auto operator<=>(const WeightMatrices& other) const = default;
};

/// Weights in the form of `pack_right_factors`. Holding their source keeps it as it is, since a
/// tensor that is shared is copied before it is written to.
struct PackedWeights {
  Tensor source;
  Tensor packed;
};

/// One kernel's packed weights. They are packed when the same tensor comes a second time, be it a
/// constant, a variable or a feed, and all kernels that read it share the result. Thread-safe.
class WeightCache {
 public:
  /// Null unless the weights are being kept.
  std::shared_ptr<const PackedWeights> find(const Tensor& weights, const WeightMatrices& matrices);

 private:
  ForkSafeMutex mutex_;
  Tensor seen_;
  WeightMatrices matrices_{};
  std::shared_ptr<const PackedWeights> packed_;
  std::int64_t hits_ = 0;
  std::int64_t calls_to_skip_ = 0;
  std::int64_t last_pause_ = 1;
};

}  // namespace headrace::cpu

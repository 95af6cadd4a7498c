#include "ops/cpu/gemm/weight_cache.h"

#include <tuple>

#include "core/dispatch.h"
#include "core/ownership.h"
#include "core/weak_cache.h"
#include "ops/cpu/gemm/gemm.h"

namespace headrace::cpu {
namespace {

std::shared_ptr<const PackedWeights> shared_packing(const Tensor& weights,
                                                    const WeightMatrices& matrices) {
  using Key = std::tuple<const void*, DType, WeightMatrices>;
  static auto& all = *new WeakCache<Key, PackedWeights>;
  return all.find({weights.data(), weights.dtype(), matrices}, [&] {
    const Tensor packed = dispatch(kFloats, weights.dtype(), [&]<class T>() {
      const auto [k, n, count, is_transposed] = matrices;
      return pack_right_factors<T>(
          {weights.values<T>().data(), is_transposed ? k : count * n, is_transposed}, k, n, count);
    });
    return PackedWeights{weights, packed.has_value() ? packed : weights};
  });
}

}  // namespace

std::shared_ptr<const PackedWeights> WeightCache::find(const Tensor& weights,
                                                       const WeightMatrices& matrices) {
  if (!Ownership::has_buffer(weights)) return nullptr;
  const std::lock_guard lock(mutex_);
  if (!seen_.has_value()) {
    if (calls_to_skip_ > 0) {
      --calls_to_skip_;
      return nullptr;
    }
  } else if (seen_.data() == weights.data() && matrices_ == matrices) {
    if (!packed_) packed_ = shared_packing(weights, matrices);
    ++hits_;
    return packed_;
  } else {
    // Holding a variable that is being trained costs a copy of it, so that is tried ever less
    // often.
    constexpr std::int64_t kHitsThatPay = 8;
    constexpr std::int64_t kLongestPause = 4096;
    seen_.clear();
    packed_.reset();
    if (std::exchange(hits_, 0) < kHitsThatPay) {
      last_pause_ = std::min(8 * last_pause_, kLongestPause);
      calls_to_skip_ = last_pause_;
      return nullptr;
    }
    last_pause_ = 1;
  }
  seen_ = weights;
  matrices_ = matrices;
  return nullptr;
}

}  // namespace headrace::cpu

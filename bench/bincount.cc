#include <limits>

#include "bench/harness.h"

namespace headrace::bench {
namespace {

/// Values drawn from all of int32 almost never land in a bin, so two harder cases stand beside
/// them.
enum class Values : std::uint8_t { kAnyInt, kInRange, kHotBin };

void bincount(benchmark::State& state, const std::string& device, Values values) {
  const auto bins = static_cast<std::int32_t>(state.range(1));
  const double limit = values == Values::kAnyInt ? std::numeric_limits<std::int32_t>::max() : bins;
  Tensor input = random_tensor(DType::kInt32, {state.range(0) * 1024}, 0, limit);
  if (values == Values::kHotBin) {
    // Nine values in ten, at random places.
    for (std::int32_t& value : input.mutable_values<std::int32_t>())
      value = value % 10 == 0 ? value : bins / 2;
  }
  time_op(state, device, "Bincount",
          {input, Tensor::of<std::int32_t>({bins}), Tensor(DType::kInt32, {0})});
}

void sizes(benchmark::internal::Benchmark* family) {
  family->ArgsProduct({{32, 64, 128}, {1000, 2000, 5000}})->ArgNames({"K", "bins"})->UseRealTime();
}

BENCHMARK_ON_DEVICES(bincount, any_int, sizes, Values::kAnyInt);
BENCHMARK_ON_DEVICES(bincount, in_range, sizes, Values::kInRange);
BENCHMARK_ON_DEVICES(bincount, hot_bin, sizes, Values::kHotBin);

}  // namespace
}  // namespace headrace::bench

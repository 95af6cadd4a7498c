#pragma once

#include <tuple>

#include "core/elements.h"
#include "core/fail.h"
#include "core/philox.h"

namespace headrace::cpu {

/// The key and the counter's upper half that the `seed` of a stateless op stands for. Philox
/// scrambles it, so that seeds that are alike do not give numbers that are.
inline std::pair<std::uint64_t, std::uint64_t> scrambled_seed(const Tensor& seed) {
  constexpr std::uint64_t kScramblingKey = 0x02461e29'3ec8f720;
  if (seed.shape() != Shape{2})
    reject("the seed must have shape [2], but has shape {}", to_string(seed.shape()));
  const Dims halves = to_dims(seed);
  Philox scrambler(kScramblingKey, static_cast<std::uint64_t>(halves[1]));
  scrambler.skip(static_cast<std::uint64_t>(halves[0]));
  const Philox::Words words = scrambler();
  return {std::uint64_t{words[1]} << 32 | words[0], std::uint64_t{words[3]} << 32 | words[2]};
}

inline Philox generator_of_stateless_seed(const Tensor& seed) {
  return std::make_from_tuple<Philox>(scrambled_seed(seed));
}

}  // namespace headrace::cpu

#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace headrace {

/// MurmurHash64A, with the seed that TensorFlow gives it.
inline std::uint64_t murmur_hash(std::string_view text) {
  constexpr std::uint64_t kMultiplier = 0xc6a4a7935bd1e995;
  constexpr std::uint64_t kSeed = 0xDECAFCAFFE;
  const auto folded = [](std::uint64_t bits) { return bits ^ (bits >> 47); };
  std::uint64_t hash = kSeed ^ (text.size() * kMultiplier);
  while (!text.empty()) {
    std::uint64_t word = 0;
    const std::size_t bytes = std::min(sizeof word, text.size());
    std::memcpy(&word, text.data(), bytes);
    text.remove_prefix(bytes);
    if (bytes == sizeof word) word = folded(word * kMultiplier) * kMultiplier;
    hash = (hash ^ word) * kMultiplier;
  }
  return folded(folded(hash) * kMultiplier);
}

}  // namespace headrace

#pragma once

#include <cstdint>
#include <string_view>

namespace headrace {

/// 64 bits from the operating system.
std::uint64_t unpredictable_seed();

/// A one-to-one scrambling in which each bit depends on all: SplitMix64's last step.
constexpr std::uint64_t scrambled_bits(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

/// A seed that looks unrelated to `seed`, and to the one for any other `branch`.
constexpr std::uint64_t derived_seed(std::uint64_t seed, std::uint64_t branch) {
  return scrambled_bits(scrambled_bits(seed + 1) + branch);
}

/// The same for a name. Stored states rely on these numbers, which `std::hash` would not keep.
constexpr std::uint64_t named_seed(std::string_view name, std::uint64_t seed = 0) {
  for (const char letter : name) seed = derived_seed(seed, static_cast<unsigned char>(letter));
  return seed;
}

}  // namespace headrace

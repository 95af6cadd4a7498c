#include "core/half.h"

#include <bit>

// Eigen 3.4.0 finds the F16C instructions only under Clang, and converts ten times slower without.
#ifdef __F16C__
#define EIGEN_HAS_FP16_C
#endif
#include <Eigen/Core>

namespace headrace {
namespace {

template <class From, class To>
void convert(const void* from, void* to, std::int64_t count) {
  using namespace Eigen::internal;
  const auto* source = static_cast<const From*>(from);
  auto* target = static_cast<To*>(to);
  std::int64_t i = 0;
#ifdef EIGEN_VECTORIZE_AVX
  // Eigen 3.4 has these packet casts, but its array expressions do not use them.
  using FromPacket = typename packet_traits<From>::type;
  using ToPacket = typename packet_traits<To>::type;
  constexpr int kPrefetchDistance = 2048;
  constexpr int kLanes = packet_traits<float>::size;
  // Eigen's packet cast to bfloat16 flushes subnormals on some instruction sets.
  if constexpr (!std::is_same_v<To, Eigen::bfloat16>) {
    for (; i + kLanes <= count; i += kLanes) {
      // Callers convert a tile at a time; this keeps memory busy while they work on it.
      __builtin_prefetch(std::is_same_v<To, float>
                             ? static_cast<const void*>(source + i + kPrefetchDistance)
                             : target + i + kPrefetchDistance);
      pstoreu(target + i, pcast<FromPacket, ToPacket>(ploadu<FromPacket>(source + i)));
    }
  }
#endif
  for (; i < count; ++i) target[i] = static_cast<To>(source[i]);
}

}  // namespace

Float16::Float16(float value) : bits(std::bit_cast<std::uint16_t>(Eigen::half(value))) {}
Float16::operator float() const { return std::bit_cast<Eigen::half>(bits); }
BFloat16::BFloat16(float value) : bits(std::bit_cast<std::uint16_t>(Eigen::bfloat16(value))) {}
BFloat16::operator float() const { return std::bit_cast<Eigen::bfloat16>(bits); }

void widen(DType half, const void* from, float* to, std::int64_t count) {
  if (half == DType::kFloat16) return convert<Eigen::half, float>(from, to, count);
  convert<Eigen::bfloat16, float>(from, to, count);
}

void narrow(DType half, const float* from, void* to, std::int64_t count) {
  if (half == DType::kFloat16) return convert<float, Eigen::half>(from, to, count);
  convert<float, Eigen::bfloat16>(from, to, count);
}

}  // namespace headrace

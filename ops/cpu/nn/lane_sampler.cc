#include "ops/cpu/nn/lane_sampler.h"

#include <algorithm>

#include "ops/cpu/base/simd.h"

namespace headrace::cpu {

#ifdef __AVX512BW__
namespace {

/// The bytes of the window at 16 places, as floats.
[[gnu::target("avx512vbmi")]] inline Simd<float>::Vector picked_bytes(__m512i window,
                                                                      const std::int32_t* places) {
  constexpr __mmask64 kLowBytes = 0x1111'1111'1111'1111;
  const __m512i bytes =
      _mm512_maskz_permutexvar_epi8(kLowBytes, _mm512_loadu_si512(places), window);
  return __builtin_convertvector(reinterpret_cast<Simd<std::int32_t>::Vector>(bytes),
                                 Simd<float>::Vector);
}

}  // namespace

bool LaneSampler::plan(std::span<const PixelPair> columns, std::int64_t channels) {
  // A wheel's AVX-512 kernels also run on processors that cannot permute bytes.
  if (channels > kLanes || __builtin_cpu_supports("avx512vbmi") == 0) return false;
  const std::int64_t count = std::ssize(columns) * channels;
  groups_.assign((count + kLanes - 1) / kLanes, {});
  starts_.resize(groups_.size());
  for (std::int64_t at = 0; const PixelPair& column : columns) {
    for (std::int64_t channel = 0; channel < channels; ++channel, ++at) {
      const std::int64_t lane = at % kLanes;
      std::int64_t& start = starts_[at / kLanes];
      if (lane == 0) start = column.lower * channels;
      const std::int64_t lower = column.lower * channels + channel - start;
      const std::int64_t upper = column.upper * channels + channel - start;
      if (lower < 0 || upper >= kWindow) return false;
      Group& group = groups_[at / kLanes];
      group.lower[lane] = static_cast<std::int32_t>(lower);
      group.upper[lane] = static_cast<std::int32_t>(upper);
      group.weights[lane] = column.weight;
    }
  }
  return true;
}

void LaneSampler::sample(const float* row, float* out) const {
  using Floats = Simd<float>;
  for (const std::int64_t* start = starts_.data(); const Group& group : groups_) {
    const float* const window = row + *start++;
    const auto pick = [window](const std::int32_t* places) -> Floats::Vector {
      const __m512i at = _mm512_loadu_si512(places);
      const auto among = [at](const float* half) {
        return _mm512_permutex2var_ps(Floats::load(half), at, Floats::load(half + kLanes));
      };
      return _mm512_mask_blend_ps(_mm512_test_epi32_mask(at, _mm512_set1_epi32(2 * kLanes)),
                                  among(window), among(window + 2 * kLanes));
    };
    const Floats::Vector left = pick(group.lower.data());
    Floats::store(out,
                  left + (pick(group.upper.data()) - left) * Floats::load(group.weights.data()));
    out += kLanes;
  }
}

[[gnu::target("avx512vbmi")]] void LaneSampler::sample(std::span<const std::uint8_t> row,
                                                       float scale, float* out) const {
  using Floats = Simd<float>;
  for (const std::int64_t* start = starts_.data(); const Group& group : groups_) {
    const std::int64_t rest = std::ssize(row) - *start;
    const std::uint8_t* const first = row.data() + *start++;
    const __m512i window = rest >= kWindow
                               ? _mm512_loadu_si512(first)
                               : _mm512_maskz_loadu_epi8((__mmask64{1} << rest) - 1, first);
    const Floats::Vector left = picked_bytes(window, group.lower.data()) * scale;
    const Floats::Vector right = picked_bytes(window, group.upper.data()) * scale;
    Floats::store(out, left + (right - left) * Floats::load(group.weights.data()));
    out += kLanes;
  }
}

#else

bool LaneSampler::plan(std::span<const PixelPair> /*columns*/, std::int64_t /*channels*/) {
  return false;
}
void LaneSampler::sample(const float* /*row*/, float* /*out*/) const {}
void LaneSampler::sample(std::span<const std::uint8_t> /*row*/, float /*scale*/,
                         float* /*out*/) const {}

#endif

}  // namespace headrace::cpu

#pragma once

#ifdef __F16C__
#include <array>
#include <cstdint>
#include <cstring>

#include <immintrin.h>

#include "ops/cpu/base/kernels.h"

namespace headrace::cpu {

/// A binary op on float16 that converts in registers. Going through tiles of floats, as other ops
/// on 16-bit floats do, takes three passes and is slower than memory.
template <class Function, int kScalarMask>
void run_on_float16(void* out, const void* const* in, std::int64_t count) {
  constexpr std::int64_t kLanes = 8;
  constexpr std::int64_t kBlock = 32;  // a cache line
  const std::array operands = {static_cast<const Float16*>(in[0]),
                               static_cast<const Float16*>(in[1])};
  auto* result = static_cast<Float16*>(out);
  const __m256 scalar =
      _mm256_set1_ps(kScalarMask == 0 ? 0 : _cvtsh_ss(operands[kScalarMask / 2]->bits));
  const auto step = [&](std::int64_t first, std::int64_t lanes) {
    const auto load = [&](int operand) {
      if (kScalarMask == 1 << operand) return scalar;
      __m128i halves{};
      std::memcpy(&halves, operands[operand] + first, lanes * sizeof(Float16));
      return _mm256_cvtph_ps(halves);
    };
    alignas(sizeof(__m256)) std::array<std::array<float, kLanes>, 3> floats;
    _mm256_store_ps(floats[0].data(), load(0));
    _mm256_store_ps(floats[1].data(), load(1));
#pragma GCC unroll 1
    for (int i = 0; i < kLanes; ++i) floats[2][i] = Function()(floats[0][i], floats[1][i]);
    const __m128i halves =
        _mm256_cvtps_ph(_mm256_load_ps(floats[2].data()), _MM_FROUND_TO_NEAREST_INT);
    std::memcpy(result + first, &halves, lanes * sizeof(Float16));
  };
  std::int64_t done = 0;
  for (; done + kBlock <= count; done += kBlock) {
    prefetch_ahead(operands[kScalarMask == 1 ? 1 : 0] + done, 1);
    prefetch_ahead(result + done, 1);
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < kBlock; i += kLanes) step(done + i, kLanes);
  }
  for (; done + kLanes <= count; done += kLanes) step(done, kLanes);
  if (done < count) step(done, count - done);
}

}  // namespace headrace::cpu
#endif

#pragma once

#include <cstdint>
#include <cstring>

namespace headrace::cpu {

/// A pixel of up to four channels as one short vector. What it has in excess belongs to the next
/// pixel, so pixels are written in order, into memory with room to spare.
inline constexpr std::int64_t kQuadLanes = 4;
using PixelQuad = float __attribute__((vector_size(kQuadLanes * sizeof(float))));

inline PixelQuad load_quad(const float* from) {
  PixelQuad quad;
  std::memcpy(&quad, from, sizeof(quad));
  return quad;
}

inline void store_quad(float* to, PixelQuad quad) { std::memcpy(to, &quad, sizeof(quad)); }

}  // namespace headrace::cpu

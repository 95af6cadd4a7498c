#pragma once

#include <cstdint>

#include "ops/cpu/base/simd.h"

// Functions of a vector of pixels. They round where TensorFlow does, since a cast to uint8 often
// follows.
namespace headrace::cpu::color {

using Floats = Simd<float>::Vector;
using Sectors = Simd<std::int32_t>::Vector;  // the six of the hue circle, which start at red

template <class V>
struct Color {
  V a;  // red, or hue
  V b;  // green, or saturation
  V c;  // blue, or value
};

template <class V>
V larger(V x, V y) {
  return x < y ? y : x;
}
template <class V>
V smaller(V x, V y) {
  return y < x ? y : x;
}
template <class V>
V magnitude(V x) {
  return larger(x, -x);
}
template <class V>
V clamped_to_unit(V x) {
  return smaller(V{} + 1, larger(V{}, x));
}

inline Floats as_floats(Sectors sectors) { return __builtin_convertvector(sectors, Floats); }
/// Of a hue in [0, 6), or of NaN.
inline Sectors sector_of(Floats hue) {
  return __builtin_convertvector(hue >= 0 && hue < 6 ? hue : 0, Sectors);
}

inline Color<Floats> in_sector(Sectors sector, Floats high, Floats middle, Floats low) {
  const Sectors bit = 1 << sector;
  const auto channel = [=](int high_in, int middle_in) {
    return (bit & high_in) != 0 ? high : ((bit & middle_in) != 0 ? middle : low);
  };
  return {channel(0b100001, 0b010010), channel(0b000110, 0b001001), channel(0b011000, 0b100100)};
}

/// `turn` counts sectors, and is in [-6, 6].
inline Color<Floats> with_hue_turned(Floats r, Floats g, Floats b, float turn) {
  const Floats high = larger(r, larger(g, b));
  const Floats low = smaller(r, smaller(g, b));
  const Floats middle = larger(smaller(r, g), smaller(larger(r, g), b));
  const auto within = [](Sectors sector, Floats share) {
    return (sector & 1) != 0 ? 1 - share : share;
  };
  constexpr Sectors kRed = {};
  const Sectors if_greener = b < r ? kRed + 1 : (b > g ? kRed + 3 : kRed + 2);
  const Sectors if_redder = b < g ? kRed : (b > r ? kRed + 4 : kRed + 5);
  const Sectors from = r < g ? if_greener : if_redder;
  const Floats own = as_floats(from) + within(from, (middle - low) / (high - low));
  Floats hue = (high == low ? 0 : own) + turn;
  hue = hue < 0 ? hue + 6 : hue;
  hue = hue >= 6 ? hue - 6 : hue;
  hue = hue >= 6 ? hue - 6 : hue;
  const Sectors to = sector_of(hue);
  return in_sector(to, high, low + within(to, hue - as_floats(to)) * (high - low), low);
}

inline Color<Floats> with_saturation_scaled(Floats r, Floats g, Floats b, float scale) {
  using Doubles [[gnu::vector_size(2 * kVectorBytes)]] = double;
  const Floats value = larger(r, larger(g, b));
  const Floats range = value - smaller(r, smaller(g, b));
  const Floats offset = 1 / (6 * range) * (r == value ? g - b : (g == value ? b - r : r - g));
  const Floats thirds = r == value ? 0 : (g == value ? Floats{} + 1 : Floats{} + 2);
  Floats hue = __builtin_convertvector(__builtin_convertvector(offset, Doubles) +
                                           __builtin_convertvector(thirds, Doubles) * (1.0 / 3),
                                       Floats);
  hue = range > 0 ? hue : 0;
  hue = hue < 0 ? hue + 1 : hue;
  hue = hue < 1 ? 6 * hue : 0;
  const Floats chroma = clamped_to_unit((value > 0 ? range / value : 0) * scale) * value;
  const Floats low = value - chroma;
  const Sectors sector = sector_of(hue);
  const Floats share = 1 - magnitude(hue - as_floats(sector & ~1) - 1);
  return in_sector(sector, chroma + low, chroma * share + low, low);
}

template <class V>
Color<V> hsv_of_rgb(V r, V g, V b) {
  const V sixth = (V{} + 1) / 6;
  const V value = larger(r, larger(g, b));
  const V range = value - smaller(r, smaller(g, b));
  const V step = 1 / range * sixth;
  const V unless_red = g == value ? step * (b - r) + 2 * sixth : step * (r - g) + 4 * sixth;
  const V hue = range > 0 ? (r == value ? step * (g - b) : unless_red) : V{};
  return {hue < 0 ? hue + 1 : hue, value > 0 ? range / value : V{}, value};
}

template <class V>
Color<V> rgb_of_hsv(V hue, V saturation, V value) {
  const auto channel = [=](V share) {
    return (1 - saturation + saturation * clamped_to_unit(share)) * value;
  };
  return {channel(magnitude(6 * hue - 3) - 1), channel(2 - magnitude(6 * hue - 2)),
          channel(2 - magnitude(6 * hue - 4))};
}

}  // namespace headrace::cpu::color

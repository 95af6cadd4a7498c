#pragma once

#include <bit>
#include <cmath>
#include <complex>
#include <cstdint>
#include <type_traits>

// Arithmetic on one element, free of branches so that a loop over it vectorizes. Each step is one
// IEEE operation, so a vector lane and a scalar tail give the same bits.
//
// A value V is a number, or a Traced one (lane_trace.h) from which fused code is generated. So a
// formula uses only operators and the primitives here, and writes each constant as V(...).
namespace headrace::lane {

template <class V>
struct NumberOf {
  using Type = V;
};
/// The kind of number that V is or stands for.
template <class V>
using Number = typename NumberOf<V>::Type;

using std::abs;
using std::ceil;
using std::conj;
using std::copysign;
using std::floor;
using std::fma;
using std::fmod;
using std::rint;
using std::sqrt;
using std::trunc;

template <class A, class B>
std::common_type_t<A, B> select(bool condition, const A& a, const B& b) {
  return condition ? a : b;
}

inline std::uint32_t to_bits(float x) { return std::bit_cast<std::uint32_t>(x); }
inline std::uint64_t to_bits(double x) { return std::bit_cast<std::uint64_t>(x); }
inline float from_bits(std::uint32_t bits) { return std::bit_cast<float>(bits); }
inline double from_bits(std::uint64_t bits) { return std::bit_cast<double>(bits); }

/// For an exponent that is not negative.
template <std::integral V>
V integer_power(V base, V exponent) {
  V result = 1;
  for (; exponent > 0; exponent /= 2, base *= base) result *= exponent % 2 == 1 ? base : V(1);
  return result;
}

// The rest is built on those.

template <class V>
auto is_nan(V x) {
  return x != x;
}

/// A NaN on either side is the result.
template <class V>
V max(V x, V y) {
  return select((x < y) | is_nan(y), y, x);
}
template <class V>
V min(V x, V y) {
  return select((y < x) | is_nan(y), y, x);
}

/// These leave a NaN `x` as it is.
template <class V>
V at_least(V low, V x) {
  return select(x < low, low, x);
}
template <class V>
V at_most(V high, V x) {
  return select(high < x, high, x);
}
template <class V>
V clamp(V x, V low, V high) {
  return at_most(high, at_least(low, x));
}

template <class V>
auto is_negative(V x) {
  if constexpr (std::is_unsigned_v<V>) {
    return false;
  } else {
    return x < V(0);
  }
}

template <class V>
V multiply(V x, V y) {
  return x * y;
}
/// GCC 12 fuses the steps of a complex product in some loops, even with contraction off, and a
/// result then depends on its position. It leaves alone products that are written as FMAs already.
template <class T>
std::complex<T> multiply(std::complex<T> x, std::complex<T> y) {
  const auto product = [](T a, T b) { return fma(a, b, T(-0.0)); };
  return {product(x.real(), y.real()) - product(x.imag(), y.imag()),
          product(x.real(), y.imag()) + product(x.imag(), y.real())};
}

/// Integers round toward zero. The lowest one divided by -1, which would trap, wraps to itself.
template <class V>
V divide(V x, V y) {
  if constexpr (std::is_integral_v<Number<V>> && std::is_signed_v<Number<V>>) {
    return select(y == V(-1), V(-x), V(x / select(y == V(-1), V(1), y)));
  } else {
    return x / y;
  }
}

/// With the sign of `x`.
template <class V>
V remainder(V x, V y) {
  if constexpr (std::is_integral_v<Number<V>>) {
    return x - divide(x, y) * y;
  } else {
    return fmod(x, y);
  }
}

/// Whether truncating division, which left this remainder, went up where floor goes down.
template <class V>
auto rounded_up(V remainder, V divisor) {
  return (remainder != V(0)) & (is_negative(remainder) != is_negative(divisor));
}

/// As in TensorFlow, the nearest distance by which a shift is defined.
template <class V>
V shift_distance(V y) {
  return at_most(V(8 * sizeof(Number<V>) - 1), V(select(is_negative(y), V(0), y)));
}

}  // namespace headrace::lane

#pragma once

#include <bit>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

// Arithmetic on one element, free of branches so that a loop over it vectorizes. Each step is one
// IEEE operation, so a vector lane and a scalar tail give the same bits.
namespace headrace::lane {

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

template <class V>
bool is_nan(V x) {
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

template <class V>
bool is_negative(V x) {
  if constexpr (std::is_unsigned_v<V>) {
    return false;
  } else {
    return x < V(0);
  }
}

/// Integers round toward zero. The lowest one divided by -1, which would trap, wraps to itself.
template <class V>
V divide(V x, V y) {
  if constexpr (std::is_integral_v<V> && std::is_signed_v<V>) {
    return y == -1 ? V(-x) : V(x / y);
  } else {
    return x / y;
  }
}

/// With the sign of `x`.
template <class V>
V remainder(V x, V y) {
  if constexpr (std::is_integral_v<V>) {
    return x - divide(x, y) * y;
  } else {
    return fmod(x, y);
  }
}

/// Whether truncating division, which left this remainder, went up where floor goes down.
template <class V>
bool rounded_up(V remainder, V divisor) {
  return (remainder != V(0)) & (is_negative(remainder) != is_negative(divisor));
}

/// For an exponent that is not negative.
template <class V>
V integer_power(V base, V exponent) {
  V result = 1;
  for (; exponent > 0; exponent /= 2, base *= base) result *= exponent % 2 == 1 ? base : V(1);
  return result;
}

/// 2^k, for a whole k that is the exponent of a normal number.
template <class V>
V power_of_two(V k) {
  using Bits = std::conditional_t<sizeof(V) == 4, std::uint32_t, std::uint64_t>;
  constexpr int kFractionBits = std::numeric_limits<V>::digits - 1;
  constexpr int kBias = std::numeric_limits<V>::max_exponent - 1;
  // The sum has the biased exponent in its lowest bits.
  constexpr V kShifter = V(Bits{1} << kFractionBits) + kBias;
  return std::bit_cast<V>(std::bit_cast<Bits>(k + kShifter) << kFractionBits);
}

/// The terms of (e^r - 1 - r) / r^2 from r^(kDegree - 2) up, by Horner's rule.
template <int kDegree, class V>
V exp_series(V r, double factorial) {
  // The first term left out is under a third of an ulp, for |r| up to ln(2) / 2.
  constexpr int kLastDegree = sizeof(V) == 4 ? 7 : 13;
  if constexpr (kDegree == kLastDegree) {
    return V(1 / factorial);
  } else {
    return fma(exp_series<kDegree + 1>(r, factorial * (kDegree + 1)), r, V(1 / factorial));
  }
}

/// e^x as 2^k * (1 + fraction).
template <class V>
struct SplitExp {
  explicit SplitExp(V x) : k(rint(x * std::numbers::log2e_v<V>)) {
    constexpr V kLn2 = std::numbers::ln2_v<V>;
    constexpr V kLn2Rest = sizeof(V) == 4 ? V(std::numbers::ln2 - kLn2) : V(2.3190468138462996e-17);
    const V r = fma(k, -kLn2Rest, fma(k, -kLn2, x));
    fraction = fma(exp_series<2>(r, 2), r * r, r);
  }
  V k;
  V fraction;
};

/// Leaves a NaN as it is.
template <class V>
V clamp(V x, V low, V high) {
  const V raised = select(x < low, low, x);
  return select(high < raised, high, raised);
}

template <class V>
V exp(V x) {
  constexpr V kLimit = sizeof(V) == 4 ? 110 : 750;  // the result is 0 or infinite well before
  const SplitExp<V> e(clamp(x, -kLimit, kLimit));
  // Scaling in two steps reaches subnormals and infinity with one rounding.
  const V half_k = floor(e.k * V(0.5));
  return (V(1) + e.fraction) * power_of_two(half_k) * power_of_two(e.k - half_k);
}

template <class V>
V tanh(V x) {
  constexpr V kLimit = 20;  // the result is 1 from here on
  const V magnitude = select(kLimit < abs(x), kLimit, abs(x));
  const SplitExp<V> e(magnitude + magnitude);
  const V scale = power_of_two(e.k);
  const V expm1 = fma(scale, e.fraction, scale - V(1));
  return copysign(expm1 / (expm1 + V(2)), x);
}

template <class V>
V sigmoid(V x) {
  const V e = lane::exp(-abs(x));
  return select(x < V(0), e, V(1)) / (V(1) + e);
}

}  // namespace headrace::lane

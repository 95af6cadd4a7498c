#pragma once

#include <limits>
#include <numbers>

#include "ops/elementwise/lane_math.h"

// The transcendental functions that activations need, written out so that fused code keeps them in
// registers. Their errors are in docs/reference/accuracy.md.
namespace headrace::lane {

template <class V>
struct Format {
  using T = Number<V>;
  using Limits = std::numeric_limits<T>;
  using Bits = decltype(to_bits(T()));
  static constexpr bool kIsDouble = sizeof(T) == 8;
  static constexpr int kFractionBits = Limits::digits - 1;
  static constexpr int kBias = Limits::max_exponent - 1;
  /// From here on, a float's lowest bit is worth 1.
  static constexpr T kWhole = T(Bits{1} << kFractionBits);
  static constexpr T kLn2 = std::numbers::ln2_v<T>;
  static constexpr T kLn2Rest = T(kIsDouble ? 2.3190468138462996e-17 : std::numbers::ln2 - kLn2);
};

/// The terms of (e^r - 1 - r) / r^2 from r^(kDegree - 2) up, by Horner's rule.
template <int kDegree, class V>
V exp_series(V r, double factorial) {
  // The first term left out is under a third of an ulp, for |r| up to ln(2) / 2.
  if constexpr (kDegree == (Format<V>::kIsDouble ? 13 : 7)) {
    return V(1 / factorial);
  } else {
    return fma(exp_series<kDegree + 1>(r, factorial * (kDegree + 1)), r, V(1 / factorial));
  }
}

/// e^x * 2^boost as scale * (1 + fraction), for an x that leaves the scale a normal number.
template <class V>
struct SplitExp {
  using F = Format<V>;

  /// Adding this rounds k to a whole number, and leaves the scale's exponent in the lowest bits.
  static V shifter(int boost) { return V(1.5 * F::kWhole + F::kBias + boost); }

  SplitExp(V x, V shifter) {
    const V shifted = fma(x, V(std::numbers::log2e), shifter);
    const V k = shifted - shifter;
    const V r = fma(k, V(-F::kLn2Rest), fma(k, V(-F::kLn2), x));
    const auto bits = to_bits(shifted);
    scale = from_bits(bits << decltype(bits)(F::kFractionBits));
    fraction = fma(exp_series<2>(r, 2), r * r, r);
  }

  V product() const { return fma(scale, fraction, scale); }

  V scale;
  V fraction;
};

/// Beyond this, e^x has long been 0 or infinite.
template <class V>
V exp_limit() {
  return V(Format<V>::kIsDouble ? 750 : 110);
}

// Scaling in two steps, by 2^64 at last, reaches subnormals and infinity.
template <class V>
V exp(V x) {
  using E = SplitExp<V>;
  const auto is_small = x < V(0);
  const E e(clamp(x, -exp_limit<V>(), exp_limit<V>()),
            select(is_small, E::shifter(64), E::shifter(-64)));
  return e.product() * select(is_small, V(0x1p-64), V(0x1p64));
}

/// e^-|x|.
template <class V>
V decay(V x) {
  using E = SplitExp<V>;
  return E(at_least(-exp_limit<V>(), -abs(x)), E::shifter(64)).product() * V(0x1p-64);
}

template <class V>
V expm1(V x) {
  using E = SplitExp<V>;
  // Half of the result is computed, whose scale is still finite where the result overflows.
  const E half(clamp(x, V(-40), V(Format<V>::kIsDouble ? 710 : 89)), E::shifter(-1));
  const V result = V(2) * fma(half.scale, half.fraction, half.scale - V(0.5));
  return select(abs(x) < V(0x1p-60), x, result);
}

template <class V>
V tanh(V x) {
  using E = SplitExp<V>;
  const V magnitude = at_most(V(20), abs(x));  // the result is 1 from there on
  const E e(magnitude + magnitude, E::shifter(0));
  const V less_one = fma(e.scale, e.fraction, e.scale - V(1));
  return copysign(less_one / (less_one + V(2)), x);
}

template <class V>
V sigmoid(V x) {
  const V e = decay(x);
  return select(x < V(0), e, V(1)) / (V(1) + e);
}

/// 2/n + 2z/(n+2) + ..., as far as z up to 0.03 needs.
template <int kDenominator, class V>
V log_series(V z) {
  if constexpr (kDenominator == (Format<V>::kIsDouble ? 21 : 9)) {
    return V(2.0 / kDenominator);
  } else {
    return fma(log_series<kDenominator + 2>(z), z, V(2.0 / kDenominator));
  }
}

/// log(x) + extra, for an extra that is as small as a rounding error.
template <class V>
V log_plus(V x, V extra) {
  using F = Format<V>;
  using T = Number<V>;
  using B = decltype(to_bits(x));
  constexpr auto kOne = std::bit_cast<typename F::Bits>(T(1));
  constexpr auto kRootHalf = std::bit_cast<typename F::Bits>(T(std::numbers::sqrt2 / 2));
  // x is 2^k * (1 + f), with 1 + f between the roots of a half and of two.
  const auto is_subnormal = x < V(F::Limits::min());
  const B bits = to_bits(select(is_subnormal, x * V(0x1p64), x));
  const B exponent = (bits + B(kOne - kRootHalf)) >> B(F::kFractionBits);
  const V k = from_bits(exponent | to_bits(V(F::kWhole))) -
              select(is_subnormal, V(F::kWhole + F::kBias + 64), V(F::kWhole + F::kBias));
  const V f = from_bits(bits - (exponent << B(F::kFractionBits)) + B(kOne)) - V(1);
  // log(1 + f) is 2 atanh(s), arranged so that the exact f carries most of it.
  const V s = f / (V(2) + f);
  const V half_square = V(0.5) * f * f;
  const V small =
      fma(s, fma(log_series<3>(s * s), s * s, half_square), fma(k, V(F::kLn2Rest), extra));
  const V result = fma(k, V(F::kLn2), f - (half_square - small));
  const V outside = select(x == V(0), V(-INFINITY), V(NAN));
  return select(V(0) < x, select(x == V(INFINITY), x, result), outside);
}

template <class V>
V log(V x) {
  return log_plus(x, V(0));
}

template <class V>
V log1p(V x) {
  const V sum = V(1) + x;
  return select(x == V(0), x, log_plus(sum, (x - (sum - V(1))) / sum));
}

template <class V>
V softplus(V x) {
  return at_least(V(0), x) + lane::log1p(decay(x));
}

// These two start from half of e^|x|, which overflows only if the result does.
template <class V>
V sinh(V x) {
  using E = SplitExp<V>;
  const E e(at_most(exp_limit<V>(), abs(x)), E::shifter(-64));
  const V half = V(0x1p63) * fma(e.scale, e.fraction, e.scale - V(0x1p-64));  // of e^|x| - 1
  const V finite = at_most(V(0x1p60), half);
  const V result = half + finite / fma(V(2), finite, V(1));
  return select(abs(x) < V(0x1p-30), x, copysign(result, x));
}

template <class V>
V cosh(V x) {
  using E = SplitExp<V>;
  const V half = V(0x1p63) * E(at_most(exp_limit<V>(), abs(x)), E::shifter(-64)).product();
  return half + V(0.25) / half;
}

/// log(1 + near), or log(2 x) where x is so large that `near` may have overflowed.
template <class V>
V log_of_double_if_large(V x, V near) {
  const auto is_large = V(0x1p60) < x;
  return lane::log1p(select(is_large, x, near)) + select(is_large, V(std::numbers::ln2), V(0));
}

template <class V>
V asinh(V x) {
  const V a = abs(x);
  return copysign(log_of_double_if_large(a, a + a * a / (V(1) + sqrt(fma(a, a, V(1))))), x);
}

template <class V>
V acosh(V x) {
  const V t = x - V(1);
  return select(x < V(1), V(NAN), log_of_double_if_large(x, t + sqrt(fma(t, t, t + t))));
}

template <class V>
V atanh(V x) {
  const V a = abs(x);
  return copysign(V(0.5) * lane::log1p((a + a) / (V(1) - a)), x);
}

/// The coefficients are in ascending order.
template <class V, class... Rest>
V polynomial(V x, double first, Rest... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return V(first);
  } else {
    return fma(polynomial(x, rest...), x, V(first));
  }
}

// These two are for float. Their coefficients are minimax fits of the error in the result.
template <class V>
V erf(V x) {
  const V a = at_most(V(4), abs(x));  // the result is 1 from there on
  // erf(a) / a - 1 below 7/8, and the logarithm of erfc(a) above.
  const V near = fma(a,
                     polynomial(a * a, 0.128379151, -0.376125067, 0.112819612, -0.0267720912,
                                0.00500147231, -0.000603426131),
                     a);
  const V log_rest = polynomial(a - V(1), -1.84960556, -2.63896775, -0.843101203, -0.0415555835,
                                0.00993521512, -0.00181399658, 0.000169525185);
  const SplitExp<V> rest(log_rest, SplitExp<V>::shifter(0));
  return copysign(select(a < V(0.875), near, V(1) - rest.product()), x);
}

/// Too long for GCC to inline by itself, and a loop that calls it is not vectorized.
template <class V>
[[gnu::always_inline]] inline V erfc(V x) {
  const V a = at_most(V(10.1), abs(x));  // the result is 0 from there on
  // erfc(a) is e^(-a^2) (1 + p) / (1 + 2a), where p varies little.
  const V inverse = V(1) / (a + V(2));
  const V rough = (a - V(2)) * inverse;
  const V q =
      fma(fma(-rough, a, fma(rough + V(1), V(-2), a)), inverse, rough);  // (a - 2) / (a + 2)
  const V p =
      polynomial(q, 0.276978403, -0.0927638486, -0.166031435, 0.164053813, -0.054205209,
                 -0.00805483386, 0.00863628741, 0.00130904617, -0.00123587204, -0.000401984958);
  const V share = V(1) / fma(a, V(2), V(1));
  const V estimate = fma(p, share, share);
  const V factor = fma(fma(-estimate, a + a, V(1) - estimate) + p, share, estimate);
  const V square = a * a;
  const SplitExp<V> e(-square, SplitExp<V>::shifter(64));
  const V fraction = fma(fma(-a, a, square), V(1) + e.fraction, e.fraction);  // as if unrounded
  const V tail = fma(factor, fraction, factor) * e.scale * V(0x1p-64);
  return select(x < V(0), V(2) - tail, tail);
}

}  // namespace headrace::lane

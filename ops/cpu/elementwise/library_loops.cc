#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include <sleef.h>

#include "core/fail.h"
#include "ops/cpu/elementwise/loops.h"

// SLEEF's deterministic forms, accurate to 1 ulp (u10) or 1.5 (u15): a lane's result does not
// depend on its neighbours.
#if defined(__AVX512F__)
#define HEADRACE_SLEEF(name, ulps, Mend)                                   \
  {#name, over_array<float, Mend, Sleef_finz_##name##f16_##ulps##avx512f>, \
   over_array<double, Mend, Sleef_finz_##name##d8_##ulps##avx512f>}
#elif defined(__AVX2__) && defined(__FMA__)
#define HEADRACE_SLEEF(name, ulps, Mend)                               \
  {#name, over_array<float, Mend, Sleef_finz_##name##f8_##ulps##avx2>, \
   over_array<double, Mend, Sleef_finz_##name##d4_##ulps##avx2>}
#elif defined(__aarch64__)
#define HEADRACE_SLEEF(name, ulps, Mend)                                  \
  {#name, over_array<float, Mend, Sleef_finz_##name##f4_##ulps##advsimd>, \
   over_array<double, Mend, Sleef_finz_##name##d2_##ulps##advsimd>}
#else
#define HEADRACE_SLEEF(name, ulps, Mend)                               \
  {#name, over_array<float, Mend, Sleef_cinz_##name##f4_##ulps##sse2>, \
   over_array<double, Mend, Sleef_cinz_##name##d2_##ulps##sse2>}
#endif

namespace headrace::cpu {
namespace {

// Where SLEEF misses its bound, the C library computes the lane again.
struct MendNothing {
  static bool is_suspect(auto /*result*/, auto /*x*/) { return false; }
  static double exact(double x, double /*y*/) { return x; }
};

/// It overflows just short of the largest number.
struct MendPow {
  template <class T>
  static bool is_suspect(T result, T /*x*/) {
    return std::is_same_v<T, double> && std::isinf(result);
  }
  static double exact(double x, double y) { return std::pow(x, y); }
};

/// It overflows early too, and has only an absolute bound near its zeros below 0.
struct MendLgamma {
  static bool is_suspect(auto result, auto x) {
    return std::isinf(result) || (x < 0 && std::abs(result) < 1);
  }
  static double exact(double x, double /*y*/) {
    int sign = 0;
    return static_cast<double>(lgammal_r(x, &sign));
  }
};

/// It loses the least subnormal.
struct MendTan {
  static bool is_suspect(auto result, auto /*x*/) { return result == 0; }
  static double exact(double x, double /*y*/) { return std::tan(x); }
};

template <class T, class Mend, class Result, class Vector, class... More>
void over_vectors(Result (*function)(Vector, More...), void* out, const void* const* in,
                  std::int64_t count) {
  constexpr std::int64_t kLanes = sizeof(Vector) / sizeof(T);
  const auto step = [&](std::int64_t first, std::int64_t lanes) {
    const auto load = [&](int operand) {
      Vector vector{};
      std::memcpy(&vector, static_cast<const T*>(in[operand]) + first, lanes * sizeof(T));
      return vector;
    };
    using Lanes = std::array<T, kLanes>;
    const Vector x = load(0);
    const Vector y = load(sizeof...(More));
    const auto xs = std::bit_cast<Lanes>(x);
    // A square, by far the commonest power, is one product.
    int squares = 0;
    if constexpr (std::is_same_v<Mend, MendPow>) {
      for (const T exponent : std::bit_cast<Lanes>(y)) squares += exponent == 2 ? 1 : 0;
    }
    auto result = std::bit_cast<Lanes>(squares == kLanes ? x : Vector(function(x, More(y)...)));
    if (squares > 0) result = std::bit_cast<Lanes>(y == 2 ? x * x : std::bit_cast<Vector>(result));
    for (std::int64_t i = 0; i < kLanes; ++i) {
      if (Mend::is_suspect(result[i], xs[i])) [[unlikely]]
        result[i] = static_cast<T>(Mend::exact(xs[i], std::bit_cast<Lanes>(y)[i]));
    }
    std::memcpy(static_cast<T*>(out) + first, result.data(), lanes * sizeof(T));
  };
  std::int64_t done = 0;
  for (; done + kLanes <= count; done += kLanes) step(done, kLanes);
  if (done < count) step(done, count - done);
}

template <class T, class Mend, auto kFunction>
void over_array(void* out, const void* const* in, std::int64_t count) {
  over_vectors<T, Mend>(kFunction, out, in, count);
}

struct Entry {
  std::string_view name;
  Loop::Function on_floats;
  Loop::Function on_doubles;
};

constexpr auto kLibrary = std::to_array<Entry>({
    HEADRACE_SLEEF(acos, u10, MendNothing),
    HEADRACE_SLEEF(asin, u10, MendNothing),
    HEADRACE_SLEEF(atan, u10, MendNothing),
    HEADRACE_SLEEF(atan2, u10, MendNothing),
    HEADRACE_SLEEF(cos, u10, MendNothing),
    HEADRACE_SLEEF(erf, u10, MendNothing),
    HEADRACE_SLEEF(erfc, u15, MendNothing),
    HEADRACE_SLEEF(lgamma, u10, MendLgamma),
    HEADRACE_SLEEF(pow, u10, MendPow),
    HEADRACE_SLEEF(sin, u10, MendNothing),
    HEADRACE_SLEEF(tan, u10, MendTan),
});

}  // namespace

Loop::Function library_loop(std::string_view name, DType dtype) {
  const auto* entry = std::ranges::find(kLibrary, name, &Entry::name);
  if (entry == kLibrary.end()) fail(ErrorCode::kInternal, "no vector form of '{}' is listed", name);
  return dtype == DType::kFloat32 ? entry->on_floats : entry->on_doubles;
}

}  // namespace headrace::cpu

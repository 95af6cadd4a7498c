#include <algorithm>
#include <cstring>

#include <sleef.h>

#include "core/fail.h"
#include "ops/cpu/loops.h"

// SLEEF's deterministic forms, accurate to 1 ulp (u10) or 1.5 (u15): a lane's result does not
// depend on its neighbours.
#if defined(__AVX512F__)
#define HEADRACE_SLEEF(name, ulps)                                   \
  {#name, over_array<float, Sleef_finz_##name##f16_##ulps##avx512f>, \
   over_array<double, Sleef_finz_##name##d8_##ulps##avx512f>}
#elif defined(__AVX2__) && defined(__FMA__)
#define HEADRACE_SLEEF(name, ulps)                               \
  {#name, over_array<float, Sleef_finz_##name##f8_##ulps##avx2>, \
   over_array<double, Sleef_finz_##name##d4_##ulps##avx2>}
#elif defined(__aarch64__)
#define HEADRACE_SLEEF(name, ulps)                                  \
  {#name, over_array<float, Sleef_finz_##name##f4_##ulps##advsimd>, \
   over_array<double, Sleef_finz_##name##d2_##ulps##advsimd>}
#else
#define HEADRACE_SLEEF(name, ulps)                               \
  {#name, over_array<float, Sleef_cinz_##name##f4_##ulps##sse2>, \
   over_array<double, Sleef_cinz_##name##d2_##ulps##sse2>}
#endif

namespace headrace::cpu {
namespace {

template <class T, class Result, class Vector, class... More>
void over_vectors(Result (*function)(Vector, More...), void* out, const void* const* in,
                  std::int64_t count) {
  constexpr std::int64_t kLanes = sizeof(Vector) / sizeof(T);
  const auto step = [&](std::int64_t first, std::int64_t lanes) {
    const auto load = [&](int operand) {
      Vector vector{};
      std::memcpy(&vector, static_cast<const T*>(in[operand]) + first, lanes * sizeof(T));
      return vector;
    };
    const Vector result = function(load(0), More(load(1))...);
    std::memcpy(static_cast<T*>(out) + first, &result, lanes * sizeof(T));
  };
  std::int64_t done = 0;
  for (; done + kLanes <= count; done += kLanes) step(done, kLanes);
  if (done < count) step(done, count - done);
}

template <class T, auto kFunction>
void over_array(void* out, const void* const* in, std::int64_t count) {
  over_vectors<T>(kFunction, out, in, count);
}

struct Entry {
  std::string_view name;
  Loop::Function on_floats;
  Loop::Function on_doubles;
};

constexpr auto kLibrary = std::to_array<Entry>({
    HEADRACE_SLEEF(acos, u10),
    HEADRACE_SLEEF(asin, u10),
    HEADRACE_SLEEF(atan, u10),
    HEADRACE_SLEEF(atan2, u10),
    HEADRACE_SLEEF(cos, u10),
    HEADRACE_SLEEF(erf, u10),
    HEADRACE_SLEEF(erfc, u15),
    HEADRACE_SLEEF(lgamma, u10),
    HEADRACE_SLEEF(pow, u10),
    HEADRACE_SLEEF(sin, u10),
    HEADRACE_SLEEF(tan, u10),
});

}  // namespace

Loop::Function library_loop(std::string_view name, DType dtype) {
  const auto* entry = std::ranges::find(kLibrary, name, &Entry::name);
  if (entry == kLibrary.end()) fail(ErrorCode::kInternal, "no vector form of '{}' is listed", name);
  return dtype == DType::kFloat32 ? entry->on_floats : entry->on_doubles;
}

}  // namespace headrace::cpu

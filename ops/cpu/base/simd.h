#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#ifdef __FMA__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace headrace::cpu {

#ifdef __AVX512F__
inline constexpr int kVectorBytes = 64;
#elif defined(__AVX__)
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int kVectorRegisters = 32;
#else
inline constexpr int kVectorRegisters = 16;
#endif

/// One of the build's widest registers, with no need for aligned addresses. Parts of one, and its
/// arithmetic, are for float and double.
template <class T>
struct Simd {
  using Vector [[gnu::vector_size(kVectorBytes)]] = T;
  static constexpr int kLanes = kVectorBytes / sizeof(T);

  static Vector splat(T value) { return value - Vector{}; }

  static Vector load(const T* from) { return *reinterpret_cast<const Unaligned*>(from); }
  static void store(T* to, Vector vector) { *reinterpret_cast<Unaligned*>(to) = vector; }

  /// Reads only the first `lanes`. The others are zero.
  static Vector load(const T* from, int lanes) {
#ifdef __AVX512F__
    if constexpr (sizeof(T) == 4) return _mm512_maskz_loadu_ps(mask(lanes), from);
    if constexpr (sizeof(T) == 8) return _mm512_maskz_loadu_pd(mask(lanes), from);
#elif defined(__FMA__)
    if constexpr (sizeof(T) == 4) return _mm256_maskload_ps(from, mask(lanes));
    if constexpr (sizeof(T) == 8) return _mm256_maskload_pd(from, mask(lanes));
#else
    if (lanes == kLanes) return load(from);
    Vector vector = {};
    std::memcpy(&vector, from, lanes * sizeof(T));
    return vector;
#endif
  }

  static void store(T* to, Vector vector, int lanes) {
#ifdef __AVX512F__
    if constexpr (sizeof(T) == 4) _mm512_mask_storeu_ps(to, mask(lanes), vector);
    if constexpr (sizeof(T) == 8) _mm512_mask_storeu_pd(to, mask(lanes), vector);
#else
    if (lanes == kLanes) return store(to, vector);
    std::memcpy(to, &vector, lanes * sizeof(T));
#endif
  }

  /// a * b + c, rounded once wherever the processor can.
  static Vector multiply_add(Vector a, Vector b, Vector c) {
#ifdef __AVX512F__
    if constexpr (sizeof(T) == 4) return _mm512_fmadd_ps(a, b, c);
    if constexpr (sizeof(T) == 8) return _mm512_fmadd_pd(a, b, c);
#elif defined(__FMA__)
    if constexpr (sizeof(T) == 4) return _mm256_fmadd_ps(a, b, c);
    if constexpr (sizeof(T) == 8) return _mm256_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
    if constexpr (sizeof(T) == 4) return vfmaq_f32(c, a, b);
    if constexpr (sizeof(T) == 8) return vfmaq_f64(c, a, b);
#else
    return a * b + c;
#endif
  }

  /// These leave a NaN or a zero of either sign in `x` as it is. GCC would compare and blend.
  static Vector at_least(Vector low, Vector x) {
#ifdef __AVX512F__
    if constexpr (sizeof(T) == 4) return _mm512_maskz_max_ps(mask(kLanes), low, x);
#endif
    return x < low ? low : x;
  }
  static Vector at_most(Vector high, Vector x) {
#ifdef __AVX512F__
    if constexpr (sizeof(T) == 4) return _mm512_maskz_min_ps(mask(kLanes), high, x);
#endif
    return high < x ? high : x;
  }

  /// Combines each lane of the first half with its twin in the second, and so on down to one.
  template <int kHalf = kLanes / 2, class Combine>
  static T fold(Vector vector, const Combine& combine) {
    if constexpr (kHalf == 0) {
      return vector[0];
    } else {
      const Vector twins = [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
        return __builtin_shufflevector(vector, vector, (kLane ^ kHalf)...);
      }(std::make_integer_sequence<int, kLanes>());
      return fold<kHalf / 2>(combine(vector, twins), combine);
    }
  }

 private:
  using Unaligned [[gnu::vector_size(kVectorBytes), gnu::aligned(alignof(T))]] = T;

#ifdef __AVX512F__
  static auto mask(int lanes) {
    return static_cast<std::conditional_t<sizeof(T) == 4, __mmask16, __mmask8>>((1U << lanes) - 1);
  }
#elif defined(__FMA__)
  static __m256i mask(int lanes) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(lanes * static_cast<int>(sizeof(T) / 4)),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  }
#endif
};

}  // namespace headrace::cpu

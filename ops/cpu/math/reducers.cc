#include <limits>

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/simd.h"
#include "ops/cpu/math/reduce.h"
#include "ops/elementwise/lane_math.h"

namespace headrace::cpu {
namespace {

template <Reduction kReduction, class T>
T combine(T a, T b) {
  if constexpr (kReduction == Reduction::kSum) return static_cast<T>(a + b);
  if constexpr (kReduction == Reduction::kProd) return static_cast<T>(lane::multiply(a, b));
  if constexpr (kReduction == Reduction::kMax) return lane::max(a, b);
  if constexpr (kReduction == Reduction::kMin) return lane::min(a, b);
}

/// GCC does not vectorize a comparison that also looks for a NaN, so those are written as vectors.
template <Reduction kReduction, class T>
constexpr bool kIsFloatExtreme =
    std::is_floating_point_v<T> && (kReduction == Reduction::kMax || kReduction == Reduction::kMin);

template <Reduction kReduction>
constexpr auto kExtreme = [](auto a, auto b) {
  const auto better = kReduction == Reduction::kMax ? (a < b ? b : a) : (b < a ? b : a);
  return b != b ? b : better;
};

/// Returns how many of the columns it has done.
template <Reduction kReduction, class T>
std::int64_t fold_extremes_of_four(T* sums, const T* row, std::int64_t stride, std::int64_t width) {
  constexpr auto kCombine = kExtreme<kReduction>;
  std::int64_t i = 0;
  for (; i + Simd<T>::kLanes <= width; i += Simd<T>::kLanes) {
    const auto at = [&](int down) { return Simd<T>::load(row + i + down * stride); };
    Simd<T>::store(sums + i, kCombine(Simd<T>::load(sums + i),
                                      kCombine(kCombine(at(0), at(1)), kCombine(at(2), at(3)))));
  }
  return i;
}

template <Reduction kReduction, class T>
void fold_columns(void* accumulators, const void* from, std::int64_t stride, std::int64_t rows,
                  std::int64_t width) {
  constexpr auto kCombine = combine<kReduction, T>;
  T* __restrict sums = static_cast<T*>(accumulators);
  const T* row = static_cast<const T*>(from);
  // Four rows at a time, to load and store the accumulators a quarter as often.
  for (; rows >= 4; rows -= 4, row += 4 * stride) {
    std::int64_t done = 0;
    if constexpr (kIsFloatExtreme<kReduction, T>)
      done = fold_extremes_of_four<kReduction>(sums, row, stride, width);
#pragma GCC ivdep
    for (std::int64_t i = done; i < width; ++i) {
      sums[i] = kCombine(sums[i], kCombine(kCombine(row[i], row[i + stride]),
                                           kCombine(row[i + 2 * stride], row[i + 3 * stride])));
    }
  }
  for (; rows > 0; --rows, row += stride) {
#pragma GCC ivdep
    for (std::int64_t i = 0; i < width; ++i) sums[i] = kCombine(sums[i], row[i]);
  }
}

template <Reduction kReduction, int kWidth, class T>
T fold_lanes(T* lanes) {
  for (int i = 0; i < kWidth; ++i) lanes[i] = combine<kReduction>(lanes[i], lanes[i + kWidth]);
  if constexpr (kWidth == 1) {
    return lanes[0];
  } else {
    return fold_lanes<kReduction, kWidth / 2>(lanes);
  }
}

/// A loop for each vector, which lets the compiler keep the lanes in registers.
template <class T, int kLanes, class Visit>
[[gnu::always_inline]] inline void for_each_lane(const Visit& visit) {
  constexpr int kStep = std::min<int>(kLanes, kVectorBytes / sizeof(T));
#pragma GCC unroll 16
  for (int first = 0; first < kLanes; first += kStep) {
#pragma GCC unroll 1
    for (int i = first; i < first + kStep; ++i) visit(i);
  }
}

/// Of whole groups of `kLanes`, in the order that `fold_rows` has for other reductions.
template <Reduction kReduction, int kLanes, class T>
T extreme_of_groups(const T* row, std::int64_t length) {
  constexpr auto kCombine = kExtreme<kReduction>;
  constexpr int kStep = Simd<T>::kLanes;
  std::array<typename Simd<T>::Vector, kLanes / kStep> lanes;
  for (int v = 0; v < kLanes / kStep; ++v) lanes[v] = Simd<T>::load(row + v * kStep);
  for (std::int64_t at = kLanes; at < length; at += kLanes) {
    prefetch_ahead(row + at, kLanes * sizeof(T));
#pragma GCC unroll 16
    for (int v = 0; v < kLanes / kStep; ++v)
      lanes[v] = kCombine(lanes[v], Simd<T>::load(row + at + v * kStep));
  }
  for (int half = kLanes / kStep / 2; half > 0; half /= 2) {
    for (int v = 0; v < half; ++v) lanes[v] = kCombine(lanes[v], lanes[v + half]);
  }
  return Simd<T>::fold(lanes[0], kCombine);
}

template <Reduction kReduction, class T>
void fold_rows(void* to, const void* from, std::int64_t rows, std::int64_t length) {
  constexpr auto kCombine = combine<kReduction, T>;
  constexpr int kLanes = 32;  // several vectors of any width, to hide the latency of an addition
  const T* row = static_cast<const T*>(from);
  for (T& result : std::span(static_cast<T*>(to), rows)) {
    T total = identity_of<kReduction, T>();
    std::int64_t done = 0;
    if constexpr (kIsFloatExtreme<kReduction, T>) {
      done = length / kLanes * kLanes;
      if (done > 0) total = extreme_of_groups<kReduction, kLanes>(row, done);
    } else if (length >= kLanes) {
      std::array<T, kLanes> lanes;
      prefetch_ahead(row, kLanes * sizeof(T));
      for_each_lane<T, kLanes>([&](int i) { lanes[i] = kCombine(total, row[i]); });
      for (done = kLanes; done + kLanes <= length; done += kLanes) {
        prefetch_ahead(row + done, kLanes * sizeof(T));
        for_each_lane<T, kLanes>([&](int i) { lanes[i] = kCombine(lanes[i], row[done + i]); });
      }
      total = fold_lanes<kReduction, kLanes / 2>(lanes.data());
    }
    for (; done < length; ++done) total = kCombine(total, row[done]);
    result = total;
    row += length;
  }
}

template <Reduction kReduction, class Types>
Reducer reducer_among(Types types, DType dtype) {
  return dispatch(types, widened(dtype), []<class T>() {
    return Reducer{fold_columns<kReduction, T>, fold_rows<kReduction, T>,
                   Tensor::scalar(identity_of<kReduction, T>())};
  });
}

}  // namespace

Reducer make_reducer(Reduction reduction, DType dtype) {
  if (reduction == Reduction::kSum) return reducer_among<Reduction::kSum>(kNumbers, dtype);
  if (reduction == Reduction::kProd) return reducer_among<Reduction::kProd>(kNumbers, dtype);
  if (reduction == Reduction::kMax) return reducer_among<Reduction::kMax>(kReals | kBools, dtype);
  return reducer_among<Reduction::kMin>(kReals | kBools, dtype);
}

}  // namespace headrace::cpu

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

template <Reduction kReduction, class T>
void fold_columns(void* accumulators, const void* from, std::int64_t stride, std::int64_t rows,
                  std::int64_t width) {
  constexpr auto kCombine = combine<kReduction, T>;
  T* __restrict sums = static_cast<T*>(accumulators);
  const T* row = static_cast<const T*>(from);
  // Four rows at a time, to load and store the accumulators a quarter as often.
  for (; rows >= 4; rows -= 4, row += 4 * stride) {
#pragma GCC ivdep
    for (std::int64_t i = 0; i < width; ++i) {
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

template <Reduction kReduction, class T>
void fold_rows(void* to, const void* from, std::int64_t rows, std::int64_t length) {
  constexpr auto kCombine = combine<kReduction, T>;
  constexpr int kLanes = 32;  // several vectors of any width, to hide the latency of an addition
  const T* row = static_cast<const T*>(from);
  for (T& result : std::span(static_cast<T*>(to), rows)) {
    T total = identity_of<kReduction, T>();
    std::int64_t done = 0;
    if (length >= kLanes) {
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

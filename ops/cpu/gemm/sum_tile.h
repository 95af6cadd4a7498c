#pragma once

#include <array>

#include "ops/cpu/base/simd.h"
#include "ops/cpu/gemm/product.h"

namespace headrace::cpu {

/// Where the sums of some adjacent columns go. The pointers are those of row 0.
template <class T>
struct SumTarget {
  SumTarget(T* output, std::int64_t offset, std::int64_t col, std::int64_t width, int last_lanes,
            const Finish& finish)
      : out(output + offset),
        bias(finish.bias ? static_cast<const T*>(finish.bias) + col : nullptr),
        addend(finish.addend ? static_cast<const T*>(finish.addend) + offset : nullptr),
        stride(width),
        last_lanes(last_lanes),
        rectifier(finish.rectifier) {}

  T* out;
  const T* bias;
  const T* addend;
  std::int64_t stride;
  int last_lanes;  // that exist of the last vector
  Rectifier rectifier;
  bool adds_to_out = false;
};

/// Sums that are held in registers.
template <class T, int kRows, int kVectors>
class SumTile {
 public:
  using Vector = typename Simd<T>::Vector;

  [[gnu::always_inline]] SumTile() {
    each([](Vector& sum, int /*row*/, int /*v*/) { sum = Vector{}; });
  }

  [[gnu::always_inline]] void add_product(int row, int v, Vector a, Vector b) {
    sums_[row][v] = Simd<T>::multiply_add(a, b, sums_[row][v]);
  }

  [[gnu::always_inline]] void set(int row, int v, Vector sum) { sums_[row][v] = sum; }

  /// Vector `v` of a row that starts at `from`.
  [[gnu::always_inline]] static Vector load(const T* from, int v, int last_lanes) {
    from += v * Simd<T>::kLanes;
    return v + 1 < kVectors ? Simd<T>::load(from) : Simd<T>::load(from, last_lanes);
  }

  [[gnu::always_inline]] void store(const SumTarget<T>& target, std::int64_t first_row) {
    const std::int64_t stride = target.stride;
    const int lanes = target.last_lanes;
    T* const out = target.out + first_row * stride;
    if (target.adds_to_out) add(out, stride, lanes);
    if (target.bias) {
      each([&](Vector& sum, int /*row*/, int v) { sum += load(target.bias, v, lanes); });
    }
    if (target.addend) add(target.addend + first_row * stride, stride, lanes);
    if (target.rectifier != Rectifier::kNone)
      each([](Vector& sum, int /*row*/, int /*v*/) { sum = Simd<T>::at_least(Vector{}, sum); });
    if (target.rectifier == Rectifier::kRelu6) {
      const Vector six = Simd<T>::splat(6);
      each([&](Vector& sum, int /*row*/, int /*v*/) { sum = Simd<T>::at_most(six, sum); });
    }
    T* row_start = out;
    each([&](Vector& sum, int row, int v) {
      if (v == 0) row_start = opaque(row == 0 ? row_start : row_start + stride);
      T* const to = row_start + v * Simd<T>::kLanes;
      v + 1 < kVectors ? Simd<T>::store(to, sum) : Simd<T>::store(to, sum, lanes);
    });
  }

 private:
  template <class Visit>
  [[gnu::always_inline]] void each(const Visit& visit) {
#pragma GCC unroll 16
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) visit(sums_[row][v], row, v);
    }
  }

  /// Keeps the compiler from working out every address in advance, for which it has no registers.
  template <class Element>
  static Element* opaque(Element* address) {
    asm volatile("" : "+r"(address));
    return address;
  }

  [[gnu::always_inline]] void add(const T* from, std::int64_t stride, int lanes) {
    each([&](Vector& sum, int row, int v) {
      if (v == 0) from = opaque(row == 0 ? from : from + stride);
      sum += load(from, v, lanes);
    });
  }

  std::array<std::array<Vector, kVectors>, kRows> sums_;
};

}  // namespace headrace::cpu

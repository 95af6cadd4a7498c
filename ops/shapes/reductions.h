#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include <headrace/tensor.h>

namespace headrace {

enum class Reduction : std::uint8_t { kSum, kProd, kMax, kMin };

/// What a reduction of no elements gives.
template <Reduction kReduction, class T>
constexpr T identity_of() {
  using Limits = std::numeric_limits<T>;
  if constexpr (kReduction == Reduction::kSum) return T(0);
  if constexpr (kReduction == Reduction::kProd) return T(1);
  if constexpr (kReduction == Reduction::kMax) {
    return Limits::has_infinity ? T(-Limits::infinity()) : Limits::lowest();
  }
  if constexpr (kReduction == Reduction::kMin) {
    return Limits::has_infinity ? Limits::infinity() : Limits::max();
  }
}

Tensor reduction_identity(Reduction reduction, DType dtype);

/// How an op with the inputs (input, reduction_indices) combines elements. Mean sums them.
std::optional<Reduction> reduction_of(std::string_view op);

/// Integers are summed in 64 bits, so that a mean that fits does not overflow on the way.
DType dtype_summed_by_mean(DType dtype);

}  // namespace headrace

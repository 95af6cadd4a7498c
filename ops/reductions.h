#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <headrace/dtype.h>

namespace headrace {

enum class Reduction : std::uint8_t { kSum, kProd, kMax, kMin };

/// How an op with the inputs (input, reduction_indices) combines elements. Mean sums them.
std::optional<Reduction> reduction_of(std::string_view op);

/// Integers are summed in 64 bits, so that a mean that fits does not overflow on the way.
DType dtype_summed_by_mean(DType dtype);

}  // namespace headrace

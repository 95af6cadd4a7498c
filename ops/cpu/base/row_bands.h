#pragma once

#include <algorithm>

#include "ops/cpu/base/kernels.h"

namespace headrace::cpu {

inline constexpr std::int64_t kRowsInBand = 16;

/// As `parallel_for`, for a body that has some work to do before its first row.
template <class Body>
void for_bands_of_rows(const KernelContext& context, std::int64_t rows, double ns_per_row,
                       const Body& body) {
  constexpr double kLongRowNs = 100'000;
  const std::int64_t band = ns_per_row < kLongRowNs ? kRowsInBand : 1;
  context.parallel_for(ceil_div(rows, band), ns_per_row * static_cast<double>(band),
                       [&](std::int64_t begin, std::int64_t end) {
                         body(begin * band, std::min(end * band, rows));
                       });
}

}  // namespace headrace::cpu

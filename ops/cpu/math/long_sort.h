#pragma once

#include <algorithm>

#include <headrace/kernel.h>

namespace headrace::cpu {

/// A stable sort that a run can leave within a few milliseconds, however long the list.
template <class Items, class Less>
void sort_cancellably(Items& items, const Less& less, Cancellation& cancellation) {
  constexpr std::int64_t kComparisonNs = 5;
  std::ranges::stable_sort(items, [&](const auto& a, const auto& b) {
    cancellation.check(kComparisonNs);
    return less(a, b);
  });
}

}  // namespace headrace::cpu

#pragma once

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ops/nn/attention.h"

namespace headrace::cuda {

/// What attention.cuh needs to come after.
inline std::string attention_definitions(std::span<const Attention::Step> steps, int rows,
                                         int lanes) {
  std::array<std::vector<int>, 2> sides;
  int operands_before = 0;
  for (int side = 0; const Attention::Step step : steps) {
    if (step == Attention::Step::kSoftmax) {
      side = 1;
      continue;
    }
    sides[side].push_back(static_cast<int>(step));
    if (side == 0) operands_before += Attention::operand_count(step);
  }
  return fmt::format(
      "template <int...> struct Steps {{}}; using Before = Steps<{}>; using After = Steps<{}>;"
      "constexpr int kOperandsBefore = {}, kRows = {}, kLanes = {};",
      fmt::join(sides[0], ","), fmt::join(sides[1], ","), operands_before, rows, lanes);
}

}  // namespace headrace::cuda

#pragma once

#include "ops/cpu/elementwise/loops.h"
#include "ops/fusion/fused_schedule.h"

namespace headrace::cpu {

/// One step of a loop body, as a precompiled loop.
struct Operation {
  Operation(const LoopBody& body, const LoopBody::Step& step);

  /// False if an integer operand breaks the op's rule.
  bool apply(void* out, const void* const* in, std::int64_t count) const noexcept {
    if (function && rule == IntegerRule::kAny) return function(out, in, count), true;
    return apply_slowly(out, in, count);
  }
  bool apply_slowly(void* out, const void* const* in, std::int64_t count) const noexcept;

  Loop::Function function = nullptr;  // null for a cast
  IntegerRule rule;
  DType from;
  DType to;
  bool is_last_scalar = false;
};

/// Runs a loop body a step at a time, on tiles that stay in the first-level cache. It needs no
/// compiling, and gives the same bits as compiled code.
class TileCode {
 public:
  /// `is_scalar` says of each operand whether it is one value for all elements.
  TileCode(const LoopBody& body, const std::vector<bool>& is_scalar);

  /// `data` holds the operands and then the results. The last result may be an operand too.
  /// Returns false as Operation does.
  bool run(std::byte* const* data, std::int64_t count) const;

 private:
  struct Step {
    Operation operation;
    int out;
    std::array<int, kMaxOperands> in{};
    bool is_splat = false;
  };

  /// Steps name places: first those of `data`, then the tiles.
  std::vector<std::int64_t> element_sizes_;  // 0 for a scalar
  std::vector<Step> steps_;
  int tile_count_ = 0;
  std::int64_t widest_ = 1;
};

}  // namespace headrace::cpu

#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "ops/elementwise/elementwise_op.h"

namespace headrace::cpu {

/// An elementwise op compiled for one dtype, over contiguous elements.
struct Loop {
  /// `out` may be one of `in`, but may not overlap it otherwise.
  using Function = void (*)(void* out, const void* const* in, std::int64_t count);

  /// Bit i of the index says that operand i is one value for all elements. Only entry 0 is
  /// always there.
  std::array<Function, 1 << kMaxOperands> by_scalar_mask{};
  /// The same on float16, which a float loop may have for speed.
  std::array<Function, 1 << kMaxOperands> on_float16{};
  double ns_per_float = 0;
  IntegerRule rule = IntegerRule::kAny;
};

/// The loop that computes `op` on `dtype`; for a 16-bit float, the float loop. Throws if there is
/// none.
const Loop& find_loop(std::string_view op, DType dtype);

/// A vectorized function of the C maths library, for kFloat32 or kFloat64.
Loop::Function library_loop(std::string_view name, DType dtype);

}  // namespace headrace::cpu

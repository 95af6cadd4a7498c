#pragma once

#include <memory>

#include "ops/fusion/fused_schedule.h"

namespace headrace::cpu {

/// No native loop takes more elements at a time than this, and each takes a divisor of it.
inline constexpr std::int64_t kNativeWidth = 64;

/// A loop body as machine code for this processor, which lasts as long as the object.
class NativeLoop {
 public:
  /// In bytes, for one operand or result.
  struct Steps {
    std::int64_t to_next_row;
    std::int64_t to_prefetch;  // beyond the usual distance
  };

  /// Runs over `rows` rows of at least kNativeWidth `cols`. `data` holds the operands and then the
  /// results. A row's last elements are reached by
  /// stepping back, so a result may be an operand only if kNativeWidth divides `cols`. Returns
  /// false if an integer operand breaks an op's rule.
  using Function = bool (*)(std::byte* const* data, const Steps* steps, std::int64_t rows,
                            std::int64_t cols);

  /// `is_scalar` says of each operand whether it is one value for a whole row. Null without LLVM,
  /// or for a body with complex numbers. One thread at a time may compile.
  static std::unique_ptr<NativeLoop> compile(const LoopBody& body,
                                             const std::vector<bool>& is_scalar);

  virtual ~NativeLoop() = default;

  Function function = nullptr;
};

}  // namespace headrace::cpu

#pragma once

#include <map>
#include <string>

#include "ops/fusion/fused_schedule.h"

namespace headrace::cuda {

/// Writes the ops and casts that a kernel needs as device functions, each once, from their
/// formulas.
class FormulaSource {
 public:
  /// The name of the function for an op on this dtype.
  std::string op(const std::string& name, DType dtype);
  /// An expression for `value`, cast.
  std::string cast(DType from, DType to, const std::string& value);

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::map<std::string, bool> is_written_;
};

}  // namespace headrace::cuda

#pragma once

#include <algorithm>
#include <array>
#include <mutex>

#include <headrace/op_def.h>

#include "core/fail.h"
#include "ops/runtime/resources.h"

// What the optimizers' kernels do with their operands on any device.
namespace headrace {

inline constexpr std::size_t kMostOptimizerVariables = 4;
inline constexpr std::size_t kMostOptimizerScalars = 6;

/// Null after the last. Several may be the same one.
using OptimizerVariables = std::array<Variable*, kMostOptimizerVariables>;

/// Every op takes its locks in this order, so that no two wait for each other.
inline auto lock_by_address(OptimizerVariables variables) {
  std::ranges::sort(variables);
  std::array<std::unique_lock<std::mutex>, kMostOptimizerVariables> locks;
  for (std::size_t k = 0; k < variables.size(); ++k) {
    if (variables[k] && (k == 0 || variables[k] != variables[k - 1]))
      locks[k] = lock_resource(variables[k]->mutex);
  }
  return locks;
}

inline void check_is_scalar(const OpDef& def, int input, const Tensor& given) {
  if (given.rank() != 0)
    reject("{} must be a scalar, but has shape {}", def.inputs[input].name,
           to_string(given.shape()));
}

inline void check_gradient_fits(const Variable& variable, const Tensor& value,
                                const Tensor& gradient) {
  if (value.shape() != gradient.shape()) {
    reject("variable '{}' has shape {}, but the gradient has shape {}", variable.name,
           to_string(value.shape()), to_string(gradient.shape()));
  }
}

}  // namespace headrace

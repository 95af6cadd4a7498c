#pragma once

#include "ops/runtime/resources.h"

namespace headrace::cpu {

/// The variable's value, fetched first if it is on a device. Throws if it has none. The variable's
/// mutex must be held.
Tensor& initialized_value(Variable& variable);

}  // namespace headrace::cpu

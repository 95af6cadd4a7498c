#pragma once

#include <headrace/dtype.h>

#include "ops/cpu/elementwise/loops.h"

namespace headrace::cpu {

/// The loop of an op that makes or takes apart complex numbers, or of a function whose formula in
/// elementwise.h is for reals alone. `dtype` is that of the inputs. Null if there is none.
const Loop* find_complex_loop(std::string_view op, DType dtype);

}  // namespace headrace::cpu

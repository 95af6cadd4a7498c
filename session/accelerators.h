#pragma once

#include "ops/runtime/accelerator.h"

namespace headrace {

/// Null for "cpu". For "cuda", loads the back end on first use, which needs CUDA's libraries but no
/// GPU or driver. Throws, saying what is missing, or for any other name.
Accelerator* find_accelerator(std::string_view device);

}  // namespace headrace

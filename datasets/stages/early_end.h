#pragma once

#include "datasets/closure.h"
#include "datasets/dataset.h"

namespace headrace {

/// `stage`, which calls `closure`. If that may end it, its elements end at the first kOutOfRange.
Dataset with_early_end(Dataset stage, const Closure& closure);

}  // namespace headrace

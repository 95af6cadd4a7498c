#pragma once

#include <headrace/stages.h>

#include "datasets/dataset.h"

namespace headrace {

/// For a ShardDataset that deals, as <headrace/stages.h> describes.
Dataset dealt_dataset(const KernelContext& context, std::int64_t count, std::int64_t index,
                      const Dealing& dealing);

}  // namespace headrace

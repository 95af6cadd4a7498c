#pragma once

#include "datasets/dataset.h"

namespace headrace {

/// Reads the cache of this name if it is there, and otherwise `input`, while it fills it.
Dataset file_cache_of(const std::shared_ptr<const Dataset>& input, const std::string& name,
                      const DeclaredElement& declared);

}  // namespace headrace

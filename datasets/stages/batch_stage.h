#pragma once

#include "datasets/dataset.h"

namespace headrace {

/// `label` names the node in errors.
Dataset batch_of(const std::shared_ptr<const Dataset>& input, std::int64_t size,
                 bool drops_remainder, std::string label);

}  // namespace headrace

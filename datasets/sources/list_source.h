#pragma once

#include "datasets/dataset.h"

namespace headrace {

/// A dataset of these elements, each of `width` components, as a window or a group is given to a
/// function.
Tensor listed_dataset(Components components, std::size_t width);

}  // namespace headrace

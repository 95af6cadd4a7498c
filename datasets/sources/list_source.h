#pragma once

#include "datasets/dataset.h"

namespace headrace {

struct ListedElements {
  Components components;  // of one element after another
  std::size_t width = 0;
};

/// Null unless the handle is a dataset that lists its elements.
const ListedElements* listed_elements(const Handle& handle);

/// A dataset of these elements, each of `width` components, as a window or a group is given to a
/// function.
Tensor listed_dataset(Components components, std::size_t width);

}  // namespace headrace

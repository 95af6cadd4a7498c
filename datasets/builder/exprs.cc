#include "datasets/builder/exprs.h"

#include "core/fail.h"

namespace headrace {

std::vector<Type> covering_types(std::vector<Type> first, const std::vector<Type>& second,
                                 std::string_view what) {
  if (first.size() != second.size())
    reject("{} have {} and {} components", what, first.size(), second.size());
  for (std::size_t i = 0; i < first.size(); ++i) {
    if (first[i].dtype != second[i].dtype) {
      reject("{} differ in component {}: {} and {}", what, i, to_string(first[i].dtype),
             to_string(second[i].dtype));
    }
    const Shape a = std::exchange(first[i].shape, Shape::unknown());
    const Shape& b = second[i].shape;
    if (!a.has_rank() || !b.has_rank() || a.rank() != b.rank()) continue;
    first[i].shape = Shape();
    for (int axis = 0; axis < a.rank(); ++axis)
      first[i].shape.push_back(a[axis] == b[axis] ? a[axis] : kUnknownDim);
  }
  return first;
}

}  // namespace headrace

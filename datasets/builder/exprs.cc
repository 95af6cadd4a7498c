#include "datasets/builder/exprs.h"

#include <headrace/shape_rules.h>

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
    first[i].shape = common_shape(first[i].shape, second[i].shape);
  }
  return first;
}

}  // namespace headrace

#pragma once

#include <functional>
#include <string>
#include <vector>

namespace headrace {

/// As `dependency_order`, for nodes that are not in a graph: `needs[i]` is what node i depends on.
std::vector<int> order_by_needs(const std::vector<std::vector<int>>& needs,
                                const std::function<std::string(int)>& name_of);

}  // namespace headrace

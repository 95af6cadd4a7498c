#pragma once

#include <set>
#include <string>
#include <vector>

#include "graph/assemble.h"

namespace headrace {

/// As `assemble`, but TensorFlow 1 conditionals and loops become If and While. Their functions are
/// added to `module`, under none of `reserved_names`.
Graph assemble_structured(Module& module, std::vector<LooseNode> nodes, bool is_function,
                          const std::set<std::string>& reserved_names);

}  // namespace headrace

#pragma once

#include <headrace/node.h>

namespace headrace {

struct Fusability {
  FusionRole role;
  const char* obstacle = nullptr;  // why an op that has a role lacks it here
};

/// The role that the op declares, if nothing about this node stands in the way.
Fusability fusability(const Node& node);

inline bool is_product(const Node& node) { return node.def->fusion_role == FusionRole::kProduct; }

}  // namespace headrace

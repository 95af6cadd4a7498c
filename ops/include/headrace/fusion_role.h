#pragma once

#include <cstdint>

#include <headrace/node.h>

namespace headrace {

/// What a node can be in a fused region.
enum class FusionRole : std::uint8_t {
  kNone,
  kElementwise,
  kReduction,  // also Softmax
  kSlice,      // of one of the region's inputs, which is then read where it lies
  kProduct,    // a matrix product or a convolution, of two of the region's inputs
};

struct Fusability {
  FusionRole role;
  const char* obstacle = nullptr;  // why an op that has a role lacks it here
};

Fusability fusability(const Node& node);

/// Whether the op's nodes have that role, where nothing stands in the way.
bool is_reduction_op(const OpDef& def);
bool is_product(const Node& node);

}  // namespace headrace

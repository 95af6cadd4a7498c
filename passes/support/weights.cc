#include "passes/support/weights.h"

#include "ops/shapes/nn_shapes.h"

namespace headrace {

std::optional<WeightLayout> weight_layout(const Node& node) {
  if (node.op == "MatMul") {
    const int axis = node.attr<bool>("transpose_b") ? 0 : 1;
    return WeightLayout{1, axis, axis, 2, 1};
  }
  if (is_convolution(node))
    return WeightLayout{1, node.op == "Conv2D" ? 3 : 2, 3, 4, is_channels_first(node) ? 1 : 3};
  return std::nullopt;
}

}  // namespace headrace

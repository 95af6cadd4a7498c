#include <fmt/format.h>

#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

std::vector<Shape> batch_norm_gradient_shapes(const Node& node) {
  const Shape x = node.inputs[0].shape().merged_with(node.inputs[1].shape());
  const Shape channels = node.inputs[2].shape().merged_with(Shape::of_rank(1));
  return {x, channels, channels, {0}, {0}};
}

}  // namespace

void add_batch_norm_gradient_ops(OpRegistry& ops) {
  for (const std::string version : {"", "V2", "V3"}) {
    const std::string signature = fmt::format(
        "y_backprop: T, x: T, scale: {1}, reserve_space_1: {0}, reserve_space_2: {0}{2} -> "
        "x_backprop: T, scale_backprop: {0}, offset_backprop: {0}, reserve_space_{3}: {0}, "
        "reserve_space_{4}: {0}",
        version.empty() ? "T" : "U", version.empty() ? "T" : "float32",
        version == "V3" ? ", reserve_space_3: U" : "", version == "V3" ? 4 : 3,
        version == "V3" ? 5 : 4);
    ops.add(OpDef("FusedBatchNormGrad" + version, signature)
                .attr("epsilon", 0.0001)
                .attr("data_format", "NHWC")
                .attr("is_training", true)
                .shapes(batch_norm_gradient_shapes));
  }
}

}  // namespace headrace

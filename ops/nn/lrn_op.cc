#include "core/fail.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

Shape lrn_shape(const Node& node) {
  const std::int64_t radius = node.attr<std::int64_t>("depth_radius");
  if (radius < 0) reject("depth_radius {} is negative", radius);
  const Shape& input = node.inputs[0].shape();
  require_rank(input, 4, "the input");
  return input.has_rank() ? input : Shape::of_rank(4);
}

}  // namespace

void add_lrn_op(OpRegistry& ops) {
  for (const auto& [name, signature] :
       {std::pair("LRN", "input: T -> output: T"),
        std::pair("LRNGrad", "input_grads: T, input_image: T, output_image: T -> output: T")}) {
    ops.add(OpDef(name, signature)
                .attr("depth_radius", 5)
                .attr("bias", 1.0F)
                .attr("alpha", 1.0F)
                .attr("beta", 0.5F)
                .shape(lrn_shape)
                .cost([](const Node& node) {
                  return 2 * static_cast<double>(node.outputs[0].shape.num_elements());
                }));
  }
}

}  // namespace headrace

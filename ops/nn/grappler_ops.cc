#include "ops/shapes/schemas.h"

// What TensorFlow's optimizer leaves in a graph: a product, and the ops that follow it.
namespace headrace {

void add_grappler_ops(OpRegistry& ops) {
  for (const std::string name : {"MatMul", "Conv2D", "DepthwiseConv2dNative"}) {
    const OpDef& plain = ops.find(name);
    OpDef def("_Fused" + name, name == "MatMul"
                                   ? "a: T, b: T, args: num_args*T -> product: T"
                                   : "input: T, filter: T, args: num_args*T -> output: T");
    def.defaults = plain.defaults;
    ops.add(def.attr("fused_ops", Attr::List())
                .attr("epsilon", 0.0001)
                .attr("leakyrelu_alpha", 0.2)
                .shapes(plain.shape_rule)
                .cost(plain.cost_rule));
  }
}

}  // namespace headrace

#include "ops/shapes/array_shapes.h"
#include "ops/shapes/schemas.h"

// Ops on shapes and lists of axes, which gradients mostly use.
namespace headrace {
namespace {

std::int64_t listed_count(const Value& list) {
  require_rank(list.shape(), 1, "a shape or permutation");
  return list.shape().num_elements();
}

std::vector<Shape> shape_n_rule(const Node& node) {
  std::vector<Shape> shapes;
  shapes.reserve(node.inputs.size());
  for (const Value& input : node.inputs)
    shapes.push_back({input.shape().has_rank() ? input.shape().rank() : kUnknownDim});
  return shapes;
}

Shape broadcast_args_rule(const Node& node) {
  const std::int64_t a = listed_count(node.inputs[0]);
  const std::int64_t b = listed_count(node.inputs[1]);
  return {a < 0 || b < 0 ? kUnknownDim : std::max(a, b)};
}

std::vector<Shape> concat_offset_rule(const Node& node) {
  Shape shape = Shape::of_rank(1);
  for (const Value& input : std::span(node.inputs).subspan(1))
    shape = shape.merged_with({listed_count(input)});
  std::vector<Shape> shapes(node.inputs.size() - 1, shape);
  return shapes;
}

}  // namespace

void add_shape_arithmetic_ops(OpRegistry& ops) {
  ops.add(OpDef("ShapeN", "input: N*T -> output: N*out_type", kReadsOnlyShape)
              .attr("out_type", DType::kInt32)
              .shapes(shape_n_rule)
              .cost(no_cost));
  ops.add(OpDef("BroadcastArgs", "s0: T, s1: T -> r0: T").shape(broadcast_args_rule));
  ops.add(OpDef("BroadcastGradientArgs", "s0: T, s1: T -> r0: T, r1: T")
              .shapes([](const Node& /*node*/) { return std::vector(2, Shape::of_rank(1)); }));
  ops.add(OpDef("ConcatOffset", "concat_dim: int32, shape: N*shape_type -> offset: N*shape_type")
              .shapes(concat_offset_rule));
  ops.add(OpDef("InvertPermutation", "x: T -> y: T").shape([](const Node& node) {
    return Shape{listed_count(node.inputs[0])};
  }));
}

}  // namespace headrace

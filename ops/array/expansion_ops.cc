#include "core/fail.h"
#include "ops/array/array_batch_rules.h"
#include "ops/array/expansion.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

Shape tile_rule(const Node& node) {
  require_rank(node.inputs[1].shape(), 1, "the multiples");
  const auto multiples = constant_dims(node, 1);
  const Shape& input = node.inputs[0].shape();
  if (multiples) return tiled_shape(input, *multiples);
  return same_rank(input.has_rank() ? input : listed_shape(node, 1));
}

Shape broadcast_to_rule(const Node& node) {
  Shape target = listed_shape(node, 1);
  require_broadcast_to(node.inputs[0].shape(), target);
  return target;
}

Shape one_hot_rule(const Node& node) {
  const Shape& indices = node.inputs[0].shape();
  for (int i = 1; i < 4; ++i) require_rank(node.inputs[i].shape(), 0, "the depth and each value");
  if (!indices.has_rank()) return indices;
  const auto depth = constant_dims(node, 1);
  return stacked_shape(indices, depth ? filled_shape(*depth)[0] : kUnknownDim,
                       one_hot_axis(indices, node.attr<std::int64_t>("axis")));
}

Shape lin_space_rule(const Node& node) {
  for (const Value& input : node.inputs) require_rank(input.shape(), 0, "each input");
  const Tensor* count = node.inputs[2].constant();
  return count ? filled_shape({scalar_index(*count, "num")}) : Shape::of_rank(1);
}

}  // namespace

Shape tiled_shape(const Shape& input, const Dims& multiples) {
  require_rank(input, multiples.size(), "an input with these multiples");
  Shape shape = Shape::of_rank(multiples.size());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (multiples[axis] < 0) reject("the multiple {} is negative", multiples[axis]);
    if (input.has_rank()) shape[axis] = dim_product(input[axis], multiples[axis]);
  }
  return shape;
}

void require_broadcast_to(const Shape& input, const Shape& target) {
  if (!input.has_rank() || !target.has_rank()) return;
  if (!broadcast_shape(input, target).is_compatible_with(target))
    reject("{} does not broadcast to {}", to_string(input), to_string(target));
}

int one_hot_axis(const Shape& indices, std::int64_t axis) {
  if (axis < -1) reject("the axis must be at least -1, but is {}", axis);
  return normalize_axis(axis, indices.rank() + 1);
}

void add_expansion_ops(OpRegistry& ops) {
  ops.add(OpDef("Tile", "input: T, multiples: Tmultiples -> output: T")
              .shape(tile_rule)
              .batches(batch_tile));
  ops.add(OpDef("BroadcastTo", "input: T, shape: Tidx -> output: T").shape(broadcast_to_rule));
  ops.add(OpDef("OneHot", "indices: TI, depth: int32, on_value: T, off_value: T -> output: T")
              .attr("axis", -1)
              .shape(one_hot_rule)
              .batches(batch_one_hot));
  ops.add(OpDef("LinSpace", "start: T, stop: T, num: Tidx -> output: T").shape(lin_space_rule));
}

}  // namespace headrace

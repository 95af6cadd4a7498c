#include "core/fail.h"
#include "ops/array/positions.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

// Ops that look for values, so that the sizes of their results depend on what they find.
namespace headrace {

namespace {

Shape where_rule(const Node& node) {
  const Shape& input = node.inputs[0].shape();
  return {kUnknownDim, input.has_rank() ? input.rank() : kUnknownDim};
}

std::vector<Shape> unique_rule(const Node& node) {
  std::vector<Shape> shapes(node.def->outputs.size(), Shape::of_rank(1));
  shapes[1] = shapes[1].merged_with(node.inputs[0].shape());
  return shapes;
}

std::vector<Shape> unique_slices_rule(const Node& node) {
  require_rank(node.inputs[1].shape(), 1, "the axis");
  const Shape& input = node.inputs[0].shape();
  std::vector<Shape> shapes(node.def->outputs.size(), Shape::of_rank(1));
  shapes[0] = same_rank(input);
  const auto axes = constant_dims(node, 1);
  if (!axes || !input.has_rank()) return shapes;
  const int axis = unique_axis(input, *axes);
  shapes[0] = input;
  shapes[0][axis] = kUnknownDim;
  shapes[1] = {input[axis]};
  return shapes;
}

std::vector<Shape> list_diff_rule(const Node& node) {
  for (const Value& input : node.inputs) require_rank(input.shape(), 1, "each list");
  return {Shape::of_rank(1), Shape::of_rank(1)};
}

std::vector<Shape> set_operation_rule(const Node& node) {
  const Shape sets =
      same_rank(node.inputs[0].shape()).merged_with(same_rank(node.inputs[1].shape()));
  require_least_rank(sets, 2, "each input");
  const std::int64_t rank = sets.has_rank() ? sets.rank() : kUnknownDim;
  return {Shape{kUnknownDim, rank}, Shape::of_rank(1), Shape{rank}};
}

}  // namespace

int unique_axis(const Shape& input, const Dims& axes) {
  if (axes.size() > 1) reject("there can be one axis at most, not {}", axes.size());
  if (axes.empty()) require_rank(input, 1, "an input without an axis");
  return axes.empty() ? 0 : normalize_axis(axes[0], input.rank());
}

void add_search_ops(OpRegistry& ops) {
  ops.add(OpDef("Where", "input: T -> index: int64").shape(where_rule));
  ops.add(OpDef("Unique", "x: T -> y: T, idx: out_idx")
              .attr("out_idx", DType::kInt32)
              .shapes(unique_rule));
  ops.add(OpDef("UniqueWithCounts", "x: T -> y: T, idx: out_idx, count: out_idx")
              .attr("out_idx", DType::kInt32)
              .shapes(unique_rule));
  ops.add(OpDef("UniqueV2", "x: T, axis: Taxis -> y: T, idx: out_idx")
              .attr("out_idx", DType::kInt32)
              .shapes(unique_slices_rule));
  ops.add(OpDef("UniqueWithCountsV2", "x: T, axis: Taxis -> y: T, idx: out_idx, count: out_idx")
              .attr("out_idx", DType::kInt32)
              .shapes(unique_slices_rule));
  ops.add(OpDef("ListDiff", "x: T, y: T -> out: T, idx: out_idx")
              .attr("out_idx", DType::kInt32)
              .shapes(list_diff_rule));
  ops.add(OpDef("DenseToDenseSetOperation",
                "set1: T, set2: T -> result_indices: int64, result_values: T, result_shape: int64")
              .attr("validate_indices", true)
              .shapes(set_operation_rule));
}

}  // namespace headrace

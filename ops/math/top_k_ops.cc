#include "core/fail.h"
#include "ops/math/top_k.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

std::vector<Shape> top_k_rule(const Node& node) {
  std::optional<std::int64_t> k;
  if (node.inputs.size() == 1) {
    k = node.attr<std::int64_t>("k");
  } else if (const Tensor* given = node.inputs[1].constant()) {
    k = scalar_index(*given, "k");
  }
  const Shape shape = top_k_shape(node.inputs[0].shape(), k);
  return {shape, shape};
}

Shape in_top_k_rule(const Node& node) {
  return in_top_k_shape(node.inputs[0].shape(), node.inputs[1].shape());
}

}  // namespace

Shape top_k_shape(const Shape& input, std::optional<std::int64_t> k) {
  require_least_rank(input, 1, "the input");
  if (k && *k < 0) reject("k is negative: {}", *k);
  if (!input.has_rank()) return input;
  if (k && input.back() != kUnknownDim && *k > input.back())
    reject("k is {}, but the last axis has only {}", *k, input.back());
  Shape shape = input;
  shape.back() = k.value_or(kUnknownDim);
  return shape;
}

Shape in_top_k_shape(const Shape& predictions, const Shape& targets) {
  require_rank(predictions, 2, "the predictions");
  return Shape{predictions.has_rank() ? predictions[0] : kUnknownDim}.merged_with(targets);
}

void add_top_k_ops(OpRegistry& ops) {
  ops.add(OpDef("TopK", "input: T -> values: T, indices: int32")
              .attr("sorted", true)
              .shapes(top_k_rule));
  ops.add(OpDef("TopKV2", "input: T, k: Tk -> values: T, indices: index_type")
              .attr("sorted", true)
              .attr("index_type", DType::kInt32)
              .shapes(top_k_rule));
  ops.add(
      OpDef("InTopK", "predictions: float32, targets: T -> precision: bool").shape(in_top_k_rule));
  ops.add(OpDef("InTopKV2", "predictions: float32, targets: T, k: T -> precision: bool")
              .shape(in_top_k_rule));
}

}  // namespace headrace

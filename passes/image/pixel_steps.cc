#include "passes/image/pixel_steps.h"

#include <algorithm>

#include <headrace/dtype_sets.h>
#include <headrace/matching.h>

namespace headrace {

std::optional<Value> stepped_image(const Node& node) {
  if (node.has(kUnknownOp)) return std::nullopt;
  const auto is_number = [](const Value& value) {
    return value.constant() && value.shape().is_scalar();
  };
  if (node.op == "Identity") return node.inputs[0];
  if (node.op == "ExpandDims" && is_number(node.inputs[1]) && uniform_value(node.inputs[1]) == 0 &&
      node.inputs[0].shape().rank() < kMaxRank / 2) {
    return node.inputs[0];
  }
  if (node.outputs.size() != 1 || !contains(kFloats | kHalves, node.outputs[0].dtype))
    return std::nullopt;
  if (node.op == "Cast") return node.inputs[0];
  if (!is_any_of(node, {"Mul", "RealDiv", "Div", "Add", "AddV2", "Sub"})) return std::nullopt;
  if (is_number(node.inputs[1])) return node.inputs[0];
  return is_number(node.inputs[0]) ? std::optional(node.inputs[1]) : std::nullopt;
}

Value repeat_step(Rewriter& rewriter, const Node& step, const Value& image) {
  std::vector<Value> inputs = step.inputs;
  *std::ranges::find(inputs, stepped_image(step).value()) = image;
  Attrs attrs = step.attrs;
  attrs.erase("_output_shapes");
  if (step.op != "Cast") attrs.erase("T");
  return rewriter.add(step.op, std::move(inputs), std::move(attrs));
}

std::vector<const Node*> awaited_by(const Graph& graph, std::span<const Node* const> steps) {
  std::vector<const Node*> awaited;
  for (const Node* step : steps)
    std::ranges::copy(graph.control_inputs(*step), std::back_inserter(awaited));
  return awaited;
}

}  // namespace headrace

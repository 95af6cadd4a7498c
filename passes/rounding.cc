#include "passes/rounding.h"

#include <ranges>

#include "core/dispatch.h"
#include "passes/operands.h"

namespace headrace {
namespace {

bool is_step(const Node& node) {
  if (is_any_of(node, {"IsNan", "IsInf", "IsFinite"})) return false;
  return is_any_of(node, {"Floor", "Ceil", "Rint", "Round", "Sign", "FloorDiv", "FloorMod", "Mod",
                          "TruncateDiv", "TruncateMod"}) ||
         (node.has(kElementwise) && contains(kInts | kBools, node.outputs[0].dtype));
}

/// A long sum, as in a MatMul, has rounded too often for a program to count on its last bit.
bool passes_elements_on(const Node& node) {
  return node.has(kElementwise) || node.has(kForwardsInput) ||
         is_any_of(node,
                   {"BiasAdd", "AddN", "Select", "Reshape", "ExpandDims", "Squeeze", "Transpose",
                    "Pack", "ConcatV2", "StridedSlice", "EnsureShape", "Max", "Min"});
}

}  // namespace

std::vector<bool> feeds_a_step(const Graph& graph) {
  std::vector<bool> feeds(graph.id_limit());
  const std::vector<const Node*> nodes = graph.nodes();
  for (const Node* node : std::views::reverse(nodes)) {
    if (!is_step(*node) && !(feeds[node->id] && passes_elements_on(*node))) continue;
    for (const Value& input : node->inputs) feeds[input.node->id] = true;
  }
  return feeds;
}

}  // namespace headrace

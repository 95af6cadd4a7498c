#include <algorithm>
#include <unordered_map>

#include "passes/builtin_passes.h"

namespace headrace {
namespace {

/// Attributes that begin with an underscore are TensorFlow's hints, such as `_output_shapes`.
bool is_hint(const std::string& attr) { return attr.starts_with('_'); }

std::size_t hash_of(const Graph& graph, const Node& node) {
  constexpr std::size_t kOddMultiplier = 0x9e3779b97f4a7c15;
  std::size_t hash = std::hash<std::string>()(node.op);
  const auto mix = [&](std::size_t value) { hash = (hash + value) * kOddMultiplier; };
  for (const Value& input : node.inputs) {
    mix(input.node->id);
    mix(input.port);
  }
  for (const Node* control : graph.control_inputs(node)) mix(control->id);
  for (const auto& [name, value] : node.attrs) {
    if (!is_hint(name)) mix(value.hash());
  }
  return hash;
}

bool has_attrs_of(const Node& node, const Node& other) {
  return std::ranges::all_of(other.attrs, [&](const auto& attr) {
    const auto found = node.attrs.find(attr.first);
    return is_hint(attr.first) || (found != node.attrs.end() && found->second == attr.second);
  });
}

bool are_equal(const Graph& graph, const Node& a, const Node& b) {
  return a.op == b.op && a.inputs == b.inputs && has_attrs_of(a, b) && has_attrs_of(b, a) &&
         graph.control_inputs(a) == graph.control_inputs(b);
}

void merge_equal_nodes(Rewriter& rewriter, const PassContext& /*context*/) {
  const Graph& graph = rewriter.graph();
  std::unordered_multimap<std::size_t, const Node*> seen;
  rewriter.for_each_node([&](const Node& node) {
    if (node.has(kStateful) || node.has(kBoundary)) return;
    const std::size_t hash = hash_of(graph, node);
    const auto [first, last] = seen.equal_range(hash);
    const auto twin = std::find_if(first, last, [&](const auto& entry) {
      return !entry.second->is_erased && are_equal(graph, *entry.second, node);
    });
    if (twin == last) {
      seen.emplace(hash, &node);
    } else {
      rewriter.replace(node, *twin->second);
    }
  });
}

}  // namespace

Pass cse_pass() {
  return {
      "cse",
      "Merges pure nodes with the same op, inputs and attributes; constants compare by their bits.",
      merge_equal_nodes};
}

}  // namespace headrace

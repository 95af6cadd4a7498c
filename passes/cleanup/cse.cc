#include <algorithm>
#include <bit>

#include <headrace/analysis.h>
#include <headrace/id_table.h>
#include <headrace/stages.h>

#include "passes/builtin_passes.h"

namespace headrace {
namespace {

/// Attributes that begin with an underscore are TensorFlow's hints, such as `_output_shapes`, but
/// for those of ours that change a stage's elements.
bool is_hint(const std::string& attr) {
  return attr.starts_with('_') && attr != kDealsAttr && attr != kEmptyEpochsAttr &&
         attr != kRepeatsShuffleAttr;
}

std::size_t hash_of(const Graph& graph, const Node& node) {
  std::size_t hash = 0;
  const auto mix = [&](std::size_t value) {
    hash = (std::rotl(hash, 32) + value) * IdTable::kOddMultiplier;
  };
  mix(std::hash<const OpDef*>()(node.def));
  for (const Value& input : node.inputs) {
    mix(input.node->id);
    mix(input.port);
  }
  for (const Node* control : control_inputs_by_id(graph, node)) mix(control->id);
  // The inputs of such an op all but fix its attributes, which would each cost a cache miss.
  if (node.has(kElementwise) && node.def->defaults.empty()) return hash;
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
  return a.def == b.def && a.inputs == b.inputs && has_attrs_of(a, b) && has_attrs_of(b, a) &&
         control_inputs_by_id(graph, a) == control_inputs_by_id(graph, b);
}

void merge_equal_nodes(Rewriter& rewriter, const PassContext& /*context*/) {
  const Graph& graph = rewriter.graph();
  // Constants that begin alike hash alike, and comparing all their pairs would be quadratic.
  constexpr int kMostRivals = 64;
  std::vector<const Node*> seen;
  IdTable places;
  places.reserve(graph.size());
  rewriter.for_each_node([&](const Node& node) {
    if (node.has(kStateful) || node.has(kBoundary)) return;
    const std::size_t hash = hash_of(graph, node);
    int rivals = 0;
    const int twin = places.find(hash, [&](int place) {
      ++rivals;
      return !seen[place]->is_erased && are_equal(graph, *seen[place], node);
    });
    if (twin != IdTable::kNone) {
      rewriter.replace(node, *seen[twin]);
    } else if (rivals < kMostRivals) {
      places.insert(hash, static_cast<int>(seen.size()));
      seen.push_back(&node);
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

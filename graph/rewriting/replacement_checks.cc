#include "graph/rewriting/replacement_checks.h"

#include "core/fail.h"
#include "graph/storage/node_places.h"

namespace headrace {
namespace {

void check_same_type(const Value& value, const Value& replacement) {
  const Type& before = value.type();
  const Type& after = replacement.type();
  if ((before.dtype != after.dtype && before.dtype != DType::kUnknown) ||
      before.is_ref != after.is_ref || !before.shape.is_compatible_with(after.shape)) {
    reject("output {} is {}, but its replacement '{}' is {}", value.port, to_string(before),
           replacement.name(), to_string(after));
  }
}

}  // namespace

void check_replacement(const GraphEditor& editor, const Node& node, std::span<const Value> values) {
  if (node.has(kBoundary)) reject("an input or output of the graph cannot be replaced");
  if (values.size() != node.outputs.size()) {
    reject("it has {} outputs, but its replacement has {}", node.outputs.size(), values.size());
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!values[i].node) reject("its replacement is empty");
    editor.check_owns(*values[i].node);
    check_same_type({&node, static_cast<int>(i)}, values[i]);
  }
}

std::vector<std::vector<Value>> group_replacements(const Graph& graph, const GraphEditor& editor,
                                                   std::span<const Node* const> nodes,
                                                   std::span<const Value> values,
                                                   const Node& replacement) {
  const NodePlaces places(nodes);
  for (const Node* node : nodes) {
    editor.check_owns(*node);
    if (!is_removable(*node)) reject("{} is not pure", node->describe());
  }
  if (values.size() != replacement.outputs.size()) {
    reject("{} values cannot be replaced by {}", values.size(), replacement.outputs.size());
  }
  std::vector<std::vector<Value>> replacements(nodes.size());
  for (int port = 0; port < std::ssize(values); ++port) {
    const Value& value = values[port];
    if (!value.node || !places.contains(*value.node))
      reject("value {} is not of a node that is replaced", port);
    check_same_type(value, replacement.output(port));
    std::vector<Value>& by_port = replacements[places.of(*value.node)];
    by_port.resize(value.node->outputs.size());
    by_port[value.port] = replacement.output(port);
  }
  for (int i = 0; i < std::ssize(nodes); ++i) {
    for (const Use& use : graph.uses(*nodes[i])) {
      const int place = places.of(*use.consumer);
      if (place > i) continue;
      const bool is_covered =
          use.port == kControlPort || (!replacements[i].empty() && replacements[i][use.port].node);
      if (!is_covered || use.consumer == &replacement || place >= 0)
        reject("{} is still used by {}", nodes[i]->describe(), use.consumer->describe());
    }
  }
  return replacements;
}

std::vector<std::vector<Value>> replacements_by_node(const Graph& graph, const GraphEditor& editor,
                                                     std::span<const Value> old_values,
                                                     std::span<const Value> values, Nodes& nodes) {
  if (values.empty() || old_values.size() != values.size())
    reject("{} values cannot be replaced by {}", old_values.size(), values.size());
  std::vector<std::vector<Value>> by_port;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Node& node = *old_values[i].node;
    editor.check_owns(node);
    if (!values[i].node) reject("a replacement is empty");
    editor.check_owns(*values[i].node);
    check_same_type(old_values[i], values[i]);
    if (node.has(kStateful) || node.has(kBoundary)) reject("{} is not pure", node.describe());
    if (std::ranges::count(values, &node, &Value::node) > 0) reject("a node cannot replace itself");
    const auto place = std::ranges::find(nodes, &node) - nodes.begin();
    if (place == std::ssize(nodes)) {
      nodes.push_back(&node);
      by_port.emplace_back(node.outputs.size());
    }
    by_port[place][old_values[i].port] = values[i];
  }
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (by_port[i].size() == 1) continue;
    for (const Use& use : graph.uses(*nodes[i])) {
      if (use.port != kControlPort && !by_port[i][use.port].node)
        reject("{} is still used by {}", nodes[i]->describe(), use.consumer->describe());
    }
  }
  return by_port;
}

}  // namespace headrace

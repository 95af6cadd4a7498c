#pragma once

#include <span>

#include <headrace/graph.h>

#include "formats/onnx/export/wire.h"

namespace headrace::onnx::exporting {

class Sheet;

/// The nodes that the `roots` need, producers first. ONNX has no assertions, so those need nothing.
std::vector<const Node*> exported_nodes(const Graph& graph, std::span<const Node* const> roots);

/// The same for all that a function returns or does.
std::vector<const Node*> exported_nodes(const Function& function);

/// One of our graphs as it is written once. A function is written for each of its calls.
class Frame {
 public:
  Frame(const Graph& graph, Sheet& sheet, int depth = 0)
      : graph_(graph), sheet_(sheet), depth_(depth), wires_(graph.id_limit()) {}

  const Graph& graph() const { return graph_; }
  Sheet& sheet() const { return sheet_; }

  /// For an input. Its node is then not written.
  void bind(const Node& node, Wires wires) { wires_[node.id] = std::move(wires); }
  void write(const std::vector<const Node*>& nodes);
  /// Throws for an output that its op's spelling does not give.
  const Wire& wire(const Value& value) const;

  /// Writes the function's body onto `sheet`, and returns its results.
  Wires call(const Function& function, Sheet& sheet, const Wires& arguments) const;
  /// The same, for a caller that looks into the body.
  Frame enter(const Function& function, Sheet& sheet, const Wires& arguments) const;

 private:
  const Graph& graph_;
  Sheet& sheet_;
  int depth_;
  std::vector<Wires> wires_;  // by node id
};

}  // namespace headrace::onnx::exporting

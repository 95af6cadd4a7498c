#pragma once

#include "formats/onnx/export/draft.h"
#include "formats/onnx/export/frame.h"

namespace headrace::onnx::exporting {

/// The inputs and outputs of the model that is written: those that the module declares, or else
/// its placeholders and the nodes that nothing uses.
class Boundary {
 public:
  explicit Boundary(const Module& module);

  /// Those that the outputs need, producers first.
  const std::vector<const Node*>& nodes() const { return nodes_; }

  void write_inputs(Frame& frame) const;
  /// Also gives each other value that it can the name that it has in our graph.
  void write_outputs(Frame& frame) const;

 private:
  struct Port {
    Interface::Entry entry;
    Value value;
  };
  /// With all that is known of its shape.
  void describe(const Port& port, proto::ValueInfo& message) const;

  bool is_declared_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<const Node*> nodes_;
};

}  // namespace headrace::onnx::exporting

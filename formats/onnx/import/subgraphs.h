#pragma once

#include "formats/onnx/import/scope.h"

namespace headrace::onnx::importing {

/// The subgraphs of one node, with what they read from the graph around them.
class Subgraphs {
 public:
  Subgraphs(Scope& outer, std::initializer_list<const proto::Graph*> graphs);

  /// The outer values that a function must be given. It gets the constants as constants.
  const Exprs& captures() const { return captures_; }

  /// Imports one of the graphs and returns its outputs. `arguments` are values of `canvas`: the
  /// graph's inputs, and then one for each capture.
  Exprs draw(const proto::Graph& graph, Canvas& canvas, const Exprs& arguments) const;

 private:
  Scope& outer_;
  std::vector<std::string> captured_names_;
  Exprs captures_;
  std::map<std::string, Tensor> constants_;
};

}  // namespace headrace::onnx::importing

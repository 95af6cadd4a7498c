#pragma once

#include <map>
#include <memory>
#include <span>

#include <headrace/graph.h>

namespace headrace::workbench {

/// The least that a node has to do, by the plain algorithm.
struct Work {
  double operations = 0;               // a multiplication and an addition are two
  double bytes = 0;                    // of its inputs and outputs, each once
  DType arithmetic = DType::kFloat32;  // or kFloat64, or kInt8 for an integer product
};

/// Counts a node's work from the types that it had in a run. It outlives the node's graph.
class WorkCounter {
 public:
  WorkCounter(const Module& module, const Node& node);

  /// Nothing for a node that only passes values on, calls a function or updates state.
  Work count(std::span<const Type> inputs, std::span<const Type> outputs) const;

 private:
  const OpRegistry* ops_;
  Node node_;                                // without its inputs
  std::map<std::size_t, Tensor> constants_;  // the small inputs, on which shapes may depend
  std::shared_ptr<const Graph> body_;        // of a fused region
};

}  // namespace headrace::workbench

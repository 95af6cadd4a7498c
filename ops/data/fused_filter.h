#pragma once

#include <vector>

#include <headrace/rewriter.h>

#include "ops/data/stage_ops.h"

namespace headrace {

inline constexpr const char* kFusedFilterOp = "_FusedFilterDataset";

inline bool is_filter(const Node& node) {
  return node.op == "FilterDataset" || node.op == kFusedFilterOp;
}

/// The predicates of a `FilterDataset` or a fused filter, in the order in which they are tried.
std::vector<StageCall> predicates_of(const Node& filter);

/// The `output_types` and `output_shapes` of a dataset node, where it has them.
Attrs element_attrs(const Node& dataset);

/// Adds the chain of TensorFlow's own filters that does what a fused one does.
std::vector<Value> expand_fused_filter(const Node& node, Rewriter& rewriter);

}  // namespace headrace

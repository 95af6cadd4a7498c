#pragma once

#include <vector>

#include <headrace/rewriter.h>
#include <headrace/stages.h>

namespace headrace {

/// Adds the chain of TensorFlow's own filters that does what a fused one does.
std::vector<Value> expand_fused_filter(const Node& node, Rewriter& rewriter);

}  // namespace headrace

#pragma once

#include <headrace/rewriter.h>

// How an op does its work on operands whose axes are in another order.
namespace headrace {

/// How many of the node's inputs, from `first` on, are laid out as its result is. None for a node
/// that cannot take another layout and give the same bits.
struct LaidOutInputs {
  int first = 0;
  int count = 0;
};
LaidOutInputs laid_out_inputs(const Node& node);

/// The node as it works on tensors that are yet to be transposed by `permutation`. `spec` has those
/// tensors as its laid-out inputs already; this changes its axes and the like.
void adapt_to_layout(Rewriter& rewriter, const Node& node, const Dims& permutation, NodeSpec& spec);

}  // namespace headrace

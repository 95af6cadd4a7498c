#pragma once

#include <headrace/graph.h>

namespace headrace {

/// The node that gives the GELU of `x` by tanh, however its sums and products are grouped. Null if
/// there is none, or if `x` or a step on the way has another use.
const Node* tanh_gelu_of(const Graph& graph, const Node& x);

}  // namespace headrace

#pragma once

#include <vector>

#include "formats/tf1_flow/flow_functions.h"
#include "formats/tf1_flow/flow_guards.h"

namespace headrace::flow {

/// A vertex that gives the first half of its data inputs if the fork's predicate is false, and
/// otherwise the second half.
struct Choice {
  int vertex;
  int fork;
};

/// Moves every vertex that has a guard into a branch of an If, and turns the choices into Ifs.
/// The graph has no Switch or Merge left, and `guard_of` covers all its vertices.
void outline_branches(FlowGraph& graph, const Guards& guards, std::vector<int> guard_of,
                      const std::vector<Choice>& choices, Library& library);

}  // namespace headrace::flow

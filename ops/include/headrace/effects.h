#pragma once

#include <headrace/graph.h>

namespace headrace {

/// Whether the node does nothing but run one of the functions that it names, once.
bool only_calls(const Node& node);

/// Whether it is a random op on whose numbers nobody can count, so that its place in the order of
/// effects goes unnoticed.
bool draws_freely(const Node& node);

/// A node of the graph itself that has an effect or may never end.
const Node* own_effect(const Graph& graph);

/// A node of the function, or of one that it calls, that has an effect or may never end. Where
/// there is none, a call whose results and errors are thrown away goes unnoticed.
const Node* first_effect(const FunctionRef& function, const Module& module);

/// The same, for an effect that a later call could notice. Where there is none, leaving calls out
/// changes no result but the unseeded random numbers.
const Node* first_lasting_effect(const FunctionRef& function, const Module& module);

}  // namespace headrace

#pragma once

#include <string>

#include <headrace/node.h>

namespace headrace {

bool is_variable(const Node& node);

/// "container/name", or the name alone. Nodes with the same key stand for the same variable.
std::string variable_key(const Node& node);

/// What a variable holds when a session first uses it, as those of a SavedModel do; or else null.
/// Throws if it is not a value that the variable can hold.
const Tensor* initial_value(const Node& node);

}  // namespace headrace

#pragma once

#include <headrace/graph.h>

// A GraphDef has no place for a variable's value, and TensorFlow ignores `_initial_value`.
namespace headrace {

/// Moves the initial values into a function that assigns them. A new node calls it once in each
/// session, and the variables wait for that node.
void add_variable_starter(Module& module);

/// Undoes that, so that the passes see the values.
void fold_variable_starter(Module& module);

}  // namespace headrace

#pragma once

#include <headrace/graph.h>

// Making a module fit for another runtime.
namespace headrace {

/// With only the ops that other runtimes have, where ours say how.
Module in_common_ops(Module module);

/// Renames the nodes whose names TensorFlow refuses, such as ONNX's with their colons and leading
/// slashes. The nodes keep their addresses.
void give_tensorflow_names(Module& module);

}  // namespace headrace

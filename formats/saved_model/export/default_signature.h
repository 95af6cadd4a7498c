#pragma once

#include <headrace/saved_model.h>

namespace headrace {

/// For a module that has no signature: its interface, or the fetches that it was optimized for, or
/// else the values that nothing uses and whose computing changes no variable. It may have no
/// outputs.
SignatureDef default_signature(const Module& module);

/// Adds the placeholders that its outputs need. TensorFlow 2 refuses a whole model for lack of one.
void add_missing_inputs(const Graph& graph, SignatureDef& signature);

}  // namespace headrace

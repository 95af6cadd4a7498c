#pragma once

#include <headrace/attr.h>

namespace headrace {

/// Removes what TensorFlow noted of one node's inputs and outputs. We never read these notes, but
/// TensorFlow trusts them, and they need not hold for a node that is given other inputs.
inline void drop_hints(Attrs& attrs) {
  for (const std::string_view hint : {"_output_shapes", "_handle_dtypes", "_handle_shapes",
                                      "_read_only_resource_inputs", "_num_original_outputs"}) {
    if (const auto found = attrs.find(hint); found != attrs.end()) attrs.erase(found);
  }
}

}  // namespace headrace

#pragma once

#include <headrace/pass.h>

#include "passes/support/stage_function.h"

namespace headrace {

/// What vectorizing a function would come to.
struct BlockSurvey {
  std::vector<std::string> per_element_nodes;  // those without a batch rule, described
  int lifted_nodes = 0;                        // those with one
  double widest_bytes = 0;  // of one element's values; infinite if a shape is not known
};

/// `source` is an `element_graph` whose first arguments are the element's components. Throws with
/// the reason if it cannot be vectorized.
BlockSurvey survey_for_blocks(const Module& module, const Graph& source, std::size_t components);

/// Adds the function that takes and returns blocks, where `source` has single elements.
FunctionRef add_block_function(Rewriter& rewriter, std::string_view name, const Graph& source,
                               std::size_t components);

}  // namespace headrace

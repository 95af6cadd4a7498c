#pragma once

#include <headrace/pattern.h>

namespace headrace {

/// Adds the very steps that an Einsum's kernel takes, so that they round as it does.
Match add_einsum_steps(Rewriter& rewriter, const Node& einsum);

}  // namespace headrace

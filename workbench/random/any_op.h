#pragma once

#include "workbench/random/graph_grower.h"

// Operands and attributes follow from the schema, so that a new op needs nothing here.

namespace headrace::workbench {

const std::vector<const OpDef*>& elementwise_defs();

Grown apply_elementwise(GraphGrower& g, const OpDef& def, const Grown& x);
void grow_any_elementwise(GraphGrower& g);

/// On `x`, if that suits the op.
Grown apply_any(GraphGrower& g, const OpDef& def, Grown x);

}  // namespace headrace::workbench

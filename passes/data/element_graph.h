#pragma once

#include <headrace/pass.h>

#include "passes/support/stage_function.h"

namespace headrace {

/// A pure stage function made ready for vectorizing: its shapes are known from the element's,
/// small captured constants are folded in, calls are flattened, and an If has become a select
/// where both branches give one fixed shape. So it may fail where the original would not.
/// A predicate has one result. Throws if the function does not fit the element or its results.
Function element_graph(const Module& module, const PassContext& context, const StageCall& call,
                       std::span<const Type> element, std::span<const Type> results,
                       bool is_predicate);

}  // namespace headrace

#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include <gtest/gtest.h>

#include "test/support/graph_case.h"

namespace headrace {

using workbench::GraphTaste;
using workbench::random_graph;

/// Checks `count` random graphs with RapidCheck. `fault` says what is wrong with one, or returns
/// "". The message of a failure shows the smallest graph found that has a fault.
///
/// Each test has a fixed seed of its own. RC_PARAMS="seed=7 max_success=5000" overrides the seed
/// and the count.
testing::AssertionResult holds_for_random_graphs(
    int count, const std::function<std::string(const GraphCase&)>& fault,
    const GraphTaste& taste = {});

}  // namespace headrace

#pragma once

#include <headrace/session.h>

namespace headrace {

/// Checks every row of cases.jsonl, which TensorFlow computed, in sessions with these options. The
/// inputs are fed with unknown shapes, or else are constants. Every back end is to pass both ways.
void expect_recorded_results(const SessionOptions& options, bool feeds_inputs);

}  // namespace headrace

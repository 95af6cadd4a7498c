#pragma once

#include "workbench/subject.h"

// Copies of a graph that show how far rounding alone can move its results.

namespace headrace::workbench {

/// The subject with each value that goes into or comes out of a rounding op moved by a few
/// roundings, differently in each run. `rounding` is the least relative size of one.
Subject jittered(const Subject& subject, int seed, double rounding);

/// The subject with those of the same values that are about to underflow taken for 0.
Subject flushed(const Subject& subject);

/// The subject with its pure nodes computed in float64. Its inputs, results, variables and the
/// arguments of its functions keep their dtypes.
Subject in_float64(const Subject& subject);

/// The distance from 1 to the next number, for a real or complex float.
double epsilon_of(DType dtype);

}  // namespace headrace::workbench

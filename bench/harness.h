#pragma once

#include <functional>

#include <benchmark/benchmark.h>

#include <headrace/builder.h>
#include <headrace/ops.h>
#include <headrace/session.h>

namespace headrace::bench {

/// Seeded, and uniform in [low, high).
Tensor random_tensor(DType dtype, const Shape& shape, double low = -100, double high = 100);

/// Times one op on constants, as the target of a run with passes off, so that nothing is folded.
/// An item is an element of the first input; the bytes are all that is read and written.
void time_op(benchmark::State& state, const std::string& op, const std::vector<Tensor>& inputs,
             const Attrs& attrs = {});

void time_runs(benchmark::State& state, const Callable& callable);

}  // namespace headrace::bench

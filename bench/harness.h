#pragma once

#include <functional>
#include <string>

#include <benchmark/benchmark.h>

#include <headrace/builder.h>
#include <headrace/ops.h>
#include <headrace/session.h>

namespace headrace::bench {

/// Seeded, and uniform in [low, high).
Tensor random_tensor(DType dtype, const Shape& shape, double low = -100, double high = 100);

/// Times one op on constants, as the target of a run with passes off, so that nothing is folded.
/// An item is an element of the first input; the bytes are all that is read and written.
void time_op(benchmark::State& state, const std::string& device, const std::string& op,
             const std::vector<Tensor>& inputs, const Attrs& attrs = {});

void time_runs(benchmark::State& state, const Callable& callable);

/// Enough runs for a GPU's kernels to be compiled and its plan to be captured.
inline constexpr int kGpuWarmUpRuns = 10;

/// Skips the row, saying why, if there is no GPU. An error ends only this row.
void run_if_gpu(benchmark::State& state, const std::function<void()>& row);

template <typename Function, typename... Args>
void on_cuda(benchmark::State& state, Function function, const Args&... args) {
  run_if_gpu(state, [&] { function(state, "cuda", args...); });
}

}  // namespace headrace::bench

/// Registers `function(state, device, ...)` as function/name and as cuda/function/name.
#define BENCHMARK_ON_DEVICES(function, name, sizes, ...)               \
  BENCHMARK_CAPTURE(function, name, "cpu", __VA_ARGS__)->Apply(sizes); \
  BENCHMARK_CAPTURE(on_cuda, name, function, __VA_ARGS__)              \
      ->Name("cuda/" #function "/" #name)                              \
      ->Apply(sizes)

#include "bench/harness.h"

#include <random>

namespace headrace::bench {

Tensor random_tensor(DType dtype, const Shape& shape, double low, double high) {
  std::mt19937 engine(1);
  std::uniform_real_distribution<double> uniform(low, high);
  if (dtype == DType::kComplex64 || dtype == DType::kComplex128) {
    Tensor tensor(DType::kComplex128, shape);
    for (auto& value : tensor.mutable_values<std::complex<double>>())
      value = {uniform(engine), uniform(engine)};
    return cast(tensor, dtype);
  }
  Tensor tensor(DType::kFloat64, shape);
  for (double& value : tensor.mutable_values<double>()) value = uniform(engine);
  return cast(tensor, dtype);
}

void time_runs(benchmark::State& state, const Callable& callable) {
  std::vector<Tensor> results;
  for ([[maybe_unused]] auto iteration : state) callable.run({}, results);
}

void run_if_gpu(benchmark::State& state, const std::function<void()>& row) {
  // Google Benchmark has no skip but an error before 1.8, so the prefix tells the two apart.
  std::string prefix = "skipped: ";
  try {
    const Session probe(Module(op_registry()), {.device = "cuda"});
    prefix.clear();
    row();
  } catch (const Error& error) {
    state.SkipWithError((prefix + error.what()).c_str());
  }
}

void time_op(benchmark::State& state, const std::string& device, const std::string& op,
             const std::vector<Tensor>& inputs, const Attrs& attrs) {
  Module module(op_registry());
  Builder builder(module);
  std::vector<Expr> constants;
  std::size_t bytes = 0;
  for (const Tensor& input : inputs) {
    constants.push_back(builder.constant(input));
    bytes += input.byte_size();
  }
  const Expr result = builder.op(op, constants, attrs);
  bytes += result.shape().num_elements() * size_of(result.dtype());
  const Callable callable =
      Session(module, {.passes = "none", .device = device}).prepare({.targets = {result.name()}});
  for (int i = 0; device != "cpu" && i < kGpuWarmUpRuns; ++i) callable();
  time_runs(state, callable);
  state.SetItemsProcessed(state.iterations() * inputs[0].size());
  state.SetBytesProcessed(state.iterations() * static_cast<std::int64_t>(bytes));
}

}  // namespace headrace::bench

#include <thread>

#include <fmt/format.h>

#include "bench/harness.h"

namespace headrace::bench {
namespace {

constexpr int kVariables = 1000;

std::string long_name(int i) {
  return fmt::format("tower/encoder/layer/dense/kernel/moving_mean_{:05}", i);
}

void count_variables(benchmark::State& state, std::int64_t runs) {
  state.SetItemsProcessed(runs * kVariables);
  state.SetBytesProcessed(runs * kVariables * std::int64_t{sizeof(float)});
}

void many_variables(benchmark::State& state) {
  Module module(op_registry());
  Builder builder(module);
  Signature signature;
  for (int i = 0; i < kVariables; ++i) {
    const Expr variable =
        builder.op("VariableV2", {}, {{"dtype", DType::kFloat32}, {"shape", Shape()}});
    signature.targets.push_back(variable.named(long_name(i)).name());
  }
  const SessionOptions options{.passes = "none",
                               .inter_op_threads = static_cast<int>(state.range(0))};
  time_runs(state, Session(module, options).prepare(signature));
  count_variables(state, state.iterations());
}
BENCHMARK(many_variables)->ArgName("threads")->ArgsProduct({{1, 2, 4, 8, 16, 50}})->UseRealTime();

/// Each run makes 1,000 updates, spread over `variables` variables. An iteration is
/// `kRunsPerClient` runs by each client.
void variable_updates(benchmark::State& state, int variables) {
  constexpr int kRunsPerClient = 50;
  Module module(op_registry());
  Builder builder(module);
  std::vector<Expr> handles;
  Signature init;
  Signature update;
  Signature read;
  for (int i = 0; i < variables; ++i) {
    handles.push_back(builder.op("VarHandleOp", {}, {{"dtype", DType::kInt64}, {"shape", Shape()}})
                          .named(long_name(i)));
    init.targets.push_back(
        builder.op("AssignVariableOp", {handles[i], builder.constant<std::int64_t>(0)}).name());
    read.fetches.push_back(
        builder.op("ReadVariableOp", {handles[i]}, {{"dtype", DType::kInt64}}).name());
  }
  const Expr one = builder.constant<std::int64_t>(1);
  for (int i = 0; i < kVariables; ++i) {
    update.targets.push_back(
        builder.op("AssignAddVariableOp", {handles[i % variables], one}).name());
  }
  const Session session(module, {.passes = "none"});
  session.prepare(init)();
  const Callable step = session.prepare(update);
  for ([[maybe_unused]] auto iteration : state) {
    std::vector<std::jthread> clients(state.range(0));
    for (std::jthread& client : clients) {
      client = std::jthread([&] {
        for (int i = 0; i < kRunsPerClient; ++i) step();
      });
    }
  }
  const std::int64_t runs = state.iterations() * state.range(0) * kRunsPerClient;
  for (const Tensor& total : session.prepare(read)()) {
    if (total.item<std::int64_t>() != runs * kVariables / variables)
      return state.SkipWithError("an update was lost");
  }
  count_variables(state, runs);
}

void client_counts(benchmark::internal::Benchmark* family) {
  family->ArgName("clients")
      ->ArgsProduct({{1, 2, 4, 8, 16, 50}})
      ->UseRealTime()
      ->Unit(benchmark::kMillisecond);
}
BENCHMARK_CAPTURE(variable_updates, separate, kVariables)->Apply(client_counts);
BENCHMARK_CAPTURE(variable_updates, shared, 1)->Apply(client_counts);

/// Producers and as many consumers, each a client, hand scalars through a queue that holds few.
void producers_and_consumers(benchmark::State& state) {
  constexpr int kRunsPerClient = 1000;
  constexpr int kCapacity = 32;
  Module module(op_registry());
  Builder builder(module);
  const Attrs types = {{"component_types", std::vector{DType::kInt64}}};
  Attrs attrs = types;
  attrs.emplace("capacity", kCapacity);
  const Expr queue = builder.op("FIFOQueueV2", {}, attrs);
  const Expr put = builder.op("QueueEnqueueV2", {queue, builder.constant<std::int64_t>(1)});
  const Expr take = builder.op("QueueDequeueV2", {queue}, types);
  const Session session(module, {.passes = "none", .inter_op_threads = 1});
  const Callable produce = session.prepare({.targets = {put.name()}});
  const Callable consume = session.prepare({.fetches = {take.name()}});
  for ([[maybe_unused]] auto iteration : state) {
    std::vector<std::jthread> clients(2 * state.range(0));
    for (int count = 0; std::jthread & client : clients) {
      client = std::jthread([&step = count++ % 2 == 0 ? produce : consume] {
        for (int i = 0; i < kRunsPerClient; ++i) step();
      });
    }
  }
  state.SetItemsProcessed(state.iterations() * state.range(0) * kRunsPerClient);
}
BENCHMARK(producers_and_consumers)->Apply(client_counts);

}  // namespace
}  // namespace headrace::bench

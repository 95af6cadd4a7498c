#include <chrono>
#include <fstream>
#include <optional>

#include <malloc.h>

#include <headrace/formats.h>

#include "bench/harness.h"
#include "bench/large_graphs.h"

namespace headrace::bench {
namespace {

/// A figure of /proc/self/status, which gives it in KiB.
double status_bytes(const std::string& key) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(key)) return 1024 * std::stod(line.substr(key.size()));
  }
  return 0;
}

/// Gives free memory back, so that a small graph pays for its pages as a large one does, and starts
/// the peak anew. Returns what stays resident.
double reset_peak_memory() {
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << "5";
  return status_bytes("VmRSS:");
}

template <class Action>
double seconds_of(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// An iteration goes from a GraphDef's bytes to the first results, and frees everything. Its phases
/// are counters, in seconds; `load_hr` is the same graph's text, and is not part of the total.
void scale(benchmark::State& state, LargeGraph (*make)(int)) {
  const LargeGraph graph = make(static_cast<int>(state.range(0)));
  const std::string graph_def =
      serialize_module(parse_module(graph.text, GraphFormat::kHr), GraphFormat::kGraphDef);
  const auto record = [&](const char* name, double value) {
    state.counters.try_emplace(name, 0, benchmark::Counter::kAvgIterations).first->second.value +=
        value;
    return value;
  };
  for ([[maybe_unused]] auto iteration : state) {
    std::optional<Module> module;
    std::optional<Session> session;
    std::optional<Callable> callable;
    std::vector<Tensor> results;
    reset_peak_memory();
    record("load_hr", seconds_of([&] { module = parse_module(graph.text, GraphFormat::kHr); }));
    module.reset();

    const double resident = reset_peak_memory();
    double total = record(
        "load", seconds_of([&] { module = parse_module(graph_def, GraphFormat::kGraphDef); }));
    const double preparing = seconds_of([&] {
      callable = session.emplace(std::move(module).value()).prepare({{"x"}, graph.fetches});
    });
    double passes = 0;
    for (const PassReport::Entry& pass : callable.value().pass_report().passes)
      passes += pass.seconds;
    total += record("passes", passes) + record("bind_and_plan", preparing - passes);
    total += record("run", seconds_of([&] { results = callable.value()({LargeGraph::feed()}); }));
    total += record("free", seconds_of([&] {
                      callable.reset();
                      session.reset();
                    }));
    record("peak_bytes", status_bytes("VmHWM:") - resident);
    state.SetIterationTime(total);
    if (!graph.is_right(results)) return state.SkipWithError("the result is wrong");
  }
  state.SetItemsProcessed(state.iterations() * state.range(0));
}

template <int kMostNodes>
void node_counts(benchmark::internal::Benchmark* family) {
  family->ArgName("nodes")
      ->RangeMultiplier(10)
      ->Range(10'000, kMostNodes)
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond);
}
BENCHMARK_CAPTURE(scale, deep, LargeGraph::deep)->Apply(node_counts<1'000'000>);
BENCHMARK_CAPTURE(scale, wide, LargeGraph::wide)->Apply(node_counts<1'000'000>);
BENCHMARK_CAPTURE(scale, shared, LargeGraph::shared)->Apply(node_counts<1'000'000>);
BENCHMARK_CAPTURE(scale, fetched, LargeGraph::fetched)->Apply(node_counts<100'000>);
BENCHMARK_CAPTURE(scale, waiting, LargeGraph::waiting)->Apply(node_counts<100'000>);
BENCHMARK_CAPTURE(scale, calls, LargeGraph::calls)->Apply(node_counts<100'000>);
BENCHMARK_CAPTURE(scale, captured, LargeGraph::captured)->Apply(node_counts<100'000>);
BENCHMARK_CAPTURE(scale, variables, LargeGraph::variables)->Apply(node_counts<100'000>);

}  // namespace
}  // namespace headrace::bench

#include <random>

#include "bench/harness.h"

namespace headrace::bench {
namespace {

std::vector<std::string> random_names() {
  constexpr std::string_view kLetters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
  std::mt19937 engine(1);
  std::vector<std::string> names(100);
  for (std::string& name : names) {
    name.resize(engine() % 16);
    for (char& letter : name) letter = kLetters[engine() % kLetters.size()];
    if (engine() % 3 == 0) name += ":" + std::to_string(engine() % 12);
  }
  return names;
}

void tensor_names(benchmark::State& state, std::vector<std::string> names) {
  // The benchmark's own loop costs as much as a name does, so one name is parsed in batches too.
  names.resize(100, std::string(names[0]));
  std::int64_t bytes = 0;
  for (const std::string& name : names) bytes += std::ssize(name);
  const std::int64_t count = std::ssize(names);
  while (state.KeepRunningBatch(count)) {
    for (const std::string& name : names) {
      // Each of these is also a barrier, so the name is read and parsed afresh every time.
      TensorName parsed = parse_tensor_name(name);
      benchmark::DoNotOptimize(parsed.node.size());
      benchmark::DoNotOptimize(parsed.port);
    }
  }
  state.SetItemsProcessed(state.iterations());
  state.SetBytesProcessed(state.iterations() / count * bytes);
}

BENCHMARK_CAPTURE(tensor_names, W1, {"W1"});
BENCHMARK_CAPTURE(tensor_names, t0003, {"t0003"});
BENCHMARK_CAPTURE(tensor_names, weights, {"weights"});
BENCHMARK_CAPTURE(tensor_names, weights_17, {"weights:17"});
BENCHMARK_CAPTURE(tensor_names, random, random_names());

}  // namespace
}  // namespace headrace::bench

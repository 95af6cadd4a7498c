#include <chrono>
#include <numbers>

#include "bench/harness.h"

// The graphs of race/fusable.py, and a dense layer, with and without the passes.
namespace headrace::bench {
namespace {

/// Builds a graph on fed inputs of about `rows` by `cols` floats.
struct FedGraph {
  Expr input(const Shape& shape) {
    // Each input has a range of its own, or the seeded values would all be the same.
    const double limit = 2 + 0.25 * static_cast<double>(feeds.size());
    feeds.push_back(random_tensor(DType::kFloat32, shape, -limit, limit + 1));
    signature.feeds.push_back("in" + std::to_string(feeds.size()));
    return builder.placeholder(signature.feeds.back(), DType::kFloat32, shape);
  }
  Expr matrix() { return input({rows, cols}); }

  std::int64_t rows;
  std::int64_t cols;
  Module module{op_registry()};
  Builder builder{module};
  Signature signature;
  std::vector<Tensor> feeds;
};

Expr call(const char* op, Expr x) { return x.builder().op(op, {x}); }

Expr reduce_rows(const char* op, Expr x, bool keep_dims) {
  return x.builder().op(op, {x, x.builder().constant(-1)}, {{"keep_dims", keep_dims}});
}

std::vector<Expr> chain(FedGraph& graph) {
  const Expr x = graph.matrix();
  const Expr y = graph.matrix();
  const Expr a = (x * y + x) * 0.5F - y;
  const Expr b = binary_op("Maximum", a * a + x, y) * 0.25F;
  const Expr c = (x + y) / (call("Abs", (b - x) * (b + y)) + 1);
  return {(c * 1.5F - x) * y};
}

std::vector<Expr> gelu(FedGraph& graph) {
  constexpr float kScale = std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  const Expr x = graph.matrix();
  const Expr h = x + graph.input({graph.cols});
  return {0.5F * h * (1 + call("Tanh", kScale * (h + 0.044715F * h * h * h)))};
}

std::vector<Expr> lstm_gates(FedGraph& graph) {
  const Expr gates = graph.builder.op(
      "Split", {graph.builder.constant(-1), graph.input({graph.rows, 4 * graph.cols})},
      {{"num_split", 4}});
  const Expr cell = call("Sigmoid", gates[1]) * graph.matrix() +
                    call("Sigmoid", gates[0]) * call("Tanh", gates[2]);
  return {call("Sigmoid", gates[3]) * call("Tanh", cell), cell};
}

std::vector<Expr> huber_loss(FedGraph& graph) {
  constexpr float kDelta = 0.5F;
  const Expr predicted = graph.matrix();
  const Expr error = predicted - graph.matrix();
  const Expr size = call("Abs", error);
  const Expr losses = graph.builder.op(
      "SelectV2", {size <= kDelta, 0.5F * call("Square", error), kDelta * (size - kDelta / 2)});
  return {reduce_rows("Sum", losses, false)};
}

std::vector<Expr> layer_norm(FedGraph& graph) {
  const Expr x = graph.matrix();
  const Expr gain = graph.input({graph.cols});
  const Expr centered = x - reduce_rows("Mean", x, true);
  const Expr variance = reduce_rows("Mean", call("Square", centered), true);
  return {centered * call("Rsqrt", variance + 1e-5F) * gain + graph.input({graph.cols})};
}

std::vector<Expr> dense_layer(FedGraph& graph) {
  constexpr std::int64_t kDepth = 64;  // shallow, or the product would be all the cost
  const Expr product = graph.builder.op(
      "MatMul", {graph.input({graph.rows, kDepth}), graph.input({kDepth, graph.cols})});
  return {call("Relu", graph.builder.op("BiasAdd", {product, graph.input({graph.cols})}))};
}

void fusion(benchmark::State& state, const std::string& device,
            std::vector<Expr> (*build)(FedGraph&), const char* passes) {
  FedGraph graph{state.range(0), state.range(1)};
  for (const Expr& output : build(graph)) graph.signature.fetches.push_back(output.name());
  const Session session(graph.module, {.passes = passes, .device = device});
  const Callable callable = session.prepare(graph.signature);
  const RunOptions options{.keeps_results_on_device = device != "cpu"};
  std::vector<Tensor> results;
  if (options.keeps_results_on_device) {
    // Fetching the feeds moves them to the GPU, so that no timed run crosses the bus.
    const std::vector<std::string>& names = graph.signature.feeds;
    session.prepare({.feeds = names, .fetches = names}).run(graph.feeds, results, options);
    graph.feeds = results;
    for (int i = 0; i < kGpuWarmUpRuns; ++i) callable.run(graph.feeds, results, options);
  } else {
    // A region is compiled only once it has run for long enough to earn that back.
    constexpr std::chrono::milliseconds kWarmUp(200);
    const auto start = std::chrono::steady_clock::now();
    while (std::chrono::steady_clock::now() - start < kWarmUp) callable.run(graph.feeds, results);
  }
  for ([[maybe_unused]] auto iteration : state) callable.run(graph.feeds, results, options);

  std::size_t bytes = 0;
  for (const auto* tensors : {&graph.feeds, &results}) {
    for (const Tensor& tensor : *tensors) bytes += tensor.byte_size();
  }
  state.SetItemsProcessed(state.iterations() * graph.rows * graph.cols);
  state.SetBytesProcessed(state.iterations() * static_cast<std::int64_t>(bytes));
}

void fusion_sizes(benchmark::internal::Benchmark* family) {
  family->Args({16, 250})->Args({1000, 1000})->Args({4096, 4096})->UseRealTime();
}

BENCHMARK_ON_DEVICES(fusion, chain_unoptimized, fusion_sizes, chain, "none");
BENCHMARK_ON_DEVICES(fusion, chain_optimized, fusion_sizes, chain, "default");
BENCHMARK_ON_DEVICES(fusion, gelu_unoptimized, fusion_sizes, gelu, "none");
BENCHMARK_ON_DEVICES(fusion, gelu_optimized, fusion_sizes, gelu, "default");
BENCHMARK_ON_DEVICES(fusion, lstm_gates_unoptimized, fusion_sizes, lstm_gates, "none");
BENCHMARK_ON_DEVICES(fusion, lstm_gates_optimized, fusion_sizes, lstm_gates, "default");
BENCHMARK_ON_DEVICES(fusion, huber_loss_unoptimized, fusion_sizes, huber_loss, "none");
BENCHMARK_ON_DEVICES(fusion, huber_loss_optimized, fusion_sizes, huber_loss, "default");
BENCHMARK_ON_DEVICES(fusion, layer_norm_unoptimized, fusion_sizes, layer_norm, "none");
BENCHMARK_ON_DEVICES(fusion, layer_norm_optimized, fusion_sizes, layer_norm, "default");
BENCHMARK_ON_DEVICES(fusion, dense_layer_unoptimized, fusion_sizes, dense_layer, "none");
BENCHMARK_ON_DEVICES(fusion, dense_layer_optimized, fusion_sizes, dense_layer, "default");

}  // namespace
}  // namespace headrace::bench

// Runs a model and a filter pipeline with passes off and on, and prints the results and the gain.
#include <algorithm>
#include <array>
#include <chrono>
#include <vector>

#include <fmt/format.h>

#include <headrace/datasets.h>
#include <headrace/formats.h>
#include <headrace/session.h>

namespace {

using namespace headrace;

double microseconds_per_run(const Callable& callable, const std::vector<Tensor>& feeds) {
  constexpr int kRuns = 1000;
  std::vector<Tensor> results;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kRuns; ++i) callable.run(feeds, results);
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
             .count() /
         kRuns;
}

/// Returns whether the passes left the results as they were.
bool compare(const Module& module, const Signature& signature, const std::vector<Tensor>& feeds) {
  const std::array callables = {Session(module, {.passes = "none"}).prepare(signature),
                                Session(module, {.passes = "default"}).prepare(signature)};
  const std::vector<Tensor> results = callables[1](feeds);
  const bool is_same = callables[0](feeds) == results;
  for (std::size_t i = 0; i < results.size(); ++i) {
    fmt::print("  {} = {}\n", signature.fetches[i], to_string(results[i]));
  }
  fmt::print("  with passes off, the results are {}\n",
             is_same ? "the same, bit for bit" : "DIFFERENT");
  for (const PassReport::Entry& pass : callables[1].pass_report().passes) {
    if (pass.rewrites > 0) fmt::print("  {:<22}{:>4} rewrites\n", pass.name, pass.rewrites);
  }

  // The two take turns, so that a busy moment on the machine hits both.
  constexpr int kBlocks = 21;
  std::array<std::vector<double>, 2> times;
  for (int block = 0; block < 2 * kBlocks; ++block) {
    times[block % 2].push_back(microseconds_per_run(callables[block % 2], feeds));
  }
  for (std::vector<double>& side : times) std::ranges::sort(side);
  const double off = times[0][kBlocks / 2];
  const double on = times[1][kBlocks / 2];
  fmt::print("  passes off {:.2f} us, on {:.2f} us per run: a gain of {:.1f}x\n\n", off, on,
             off / on);
  return is_same;
}

bool run_model() {
  fmt::print("A small classifier (examples/classifier.hr)\n");
  const Tensor x = Tensor::of<float>({2, 4}, {1, 0, 2, -1, -1, 2, 0, 1});
  return compare(load_module(EXAMPLES_DIR "/classifier.hr"), {{"x"}, {"probabilities", "label"}},
                 {x});
}

bool run_pipeline() {
  fmt::print("from_tensors(5).repeat() and 50 filters x - 5 >= 0, one element per run\n");
  Module module(op_registry());
  Builder builder(module);
  const std::vector<Expr> next = DatasetExpr::one_shot(builder, [](Builder& body) {
    DatasetExpr dataset = DatasetExpr::from_tensors({body.constant(5)}).repeat();
    for (int i = 0; i < 50; ++i) dataset = dataset.filter([](Expr x) { return x - 5 >= 0; });
    return dataset;
  });
  return compare(module, {.fetches = {next[0].named("element").name()}}, {});
}

}  // namespace

int main() {
  try {
    return run_model() && run_pipeline() ? 0 : 1;
  } catch (const Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
}

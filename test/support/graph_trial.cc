#include "test/support/graph_trial.h"

#include <fmt/format.h>

#include <headrace/analysis.h>
#include <headrace/datasets.h>

#include "core/fail.h"
#include "workbench/inputs/seeded_inputs.h"

namespace headrace {
namespace {

constexpr int kMostTrialSinks = 12;
constexpr int kMostTrialElements = 12;
constexpr int kMostTrialPolls = 4;

workbench::Feeds trial_feeds(const Graph& graph) {
  workbench::Feeds feeds;
  std::mt19937 engine(1);
  for (const Node* node : graph.nodes()) {
    if (node->op != "Placeholder") continue;
    Type type = node->outputs[0];
    std::ranges::replace(type.shape, kUnknownDim, 3);
    succeeds([&] {  // one that is not fed fails the runs that need it
      feeds[node->name] = node->attrs.contains(workbench::kSampleAttr)
                              ? node->attr<Tensor>(workbench::kSampleAttr)
                              : seeded_tensor(type.dtype, Shape(Dims(type.shape)),
                                              workbench::Values::kOrdinary, engine);
    });
  }
  return feeds;
}

/// Adds a step with what `run` returns. False if the trial is over.
bool take_step(GraphTrial& trial, const std::string& label,
               const std::function<std::vector<Tensor>()>& run) {
  workbench::Behavior::Step step{label};
  try {
    for (const Tensor& value : run()) step.values.emplace_back("a result", value);
  } catch (const Error& error) {
    using enum ErrorCode;
    if (error.code() == kInternal) trial.fault = error.what();
    if (error.code() == kCancelled || error.code() == kResourceExhausted ||
        error.code() == kUnimplemented) {
      return false;
    }
    step.error = error;
  }
  trial.behavior.steps.push_back(std::move(step));
  return trial.fault.empty();
}

}  // namespace

bool may_touch_files(const Module& module) {
  return workbench::has_node(module, [](const Node* node) {
    return node->op == "ReadFile" || node->op == "MatchingFiles" ||
           std::ranges::count(node->def->inputs, "filenames", &ArgDef::name) > 0;
  });
}

GraphTrial::GraphTrial(const Module& module, const std::string& passes, const std::string& only) {
  const Session session(module, {.passes = passes, .inter_op_threads = 1, .intra_op_threads = 1});
  const workbench::Feeds feeds = trial_feeds(module.graph);
  int polls = 0;
  const RunOptions options{[&] { return ++polls > kMostTrialPolls; }};
  int sinks = 0;
  for (const Node* sink : module.graph.nodes()) {
    if (only.empty() ? module.graph.use_count(*sink) > 0 : sink->name != only) continue;
    const Node* node = sink->op == "_Retval" ? sink->inputs[0].node : sink;
    std::vector<Tensor> results;
    const auto run = [&] {
      std::vector<std::string> fetches(node->outputs.size());
      for (int port = 0; port < std::ssize(fetches); ++port)
        fetches[port] = node->output(port).name();
      results = session.run(fetches, feeds, {node->name}, options);
      for (std::size_t port = 0; port < results.size(); ++port) {
        const Type& inferred = node->outputs[port];
        if (inferred.dtype == DType::kUnknown || inferred.admits(results[port])) continue;
        fault = fmt::format("'{}' is inferred as {}, but is {}", fetches[port], to_string(inferred),
                            to_string(Type::of(results[port])));
      }
      return results;
    };
    if (!take_step(*this, node->name, run)) return;
    if (behavior.steps.back().error && node->op.find("Dataset") != std::string::npos) {
      behavior.steps.pop_back();  // a pass may remove a stage whose arguments are malformed
      return;
    }
    std::optional<DatasetIterator> iterator;
    bool has_more = workbench::is_dataset(results);
    const auto next = [&] {
      std::vector<Tensor> element;
      if (!iterator) iterator.emplace(results[0]);
      has_more = iterator.value().next(element, options.should_cancel);
      return has_more ? element : std::vector<Tensor>();
    };
    for (int index = 0; has_more && index < kMostTrialElements; ++index) {
      if (!take_step(*this, fmt::format("element {}", index), next)) return;
    }
    ++sinks;
    if (sinks == kMostTrialSinks) return;
  }
}

std::string fault_in_running(const Module& module) {
  const GraphTrial plain(module, "none");
  if (!plain.fault.empty()) return plain.fault;
  const GraphTrial optimized(module, "default");
  if (!optimized.fault.empty()) return optimized.fault;
  const bool has_state = workbench::has_node(module, [](const Node* node) {
    return node->has(kStateful) && node->op != "Assert" && called_functions(*node).empty();
  });
  return has_state ? "" : difference_in_bits(plain.behavior, optimized.behavior);
}

}  // namespace headrace

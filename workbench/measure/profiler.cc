#include "workbench/measure/profiler.h"

#include <headrace/analysis.h>

#include "ops/cpu/fusion/code_cache.h"
#include "ops/runtime/random_streams.h"
#include "session/binding.h"
#include "workbench/inputs/seeded_inputs.h"
#include "workbench/measure/statistics.h"
#include "workbench/measure/time_shares.h"

namespace headrace::workbench {
namespace {

constexpr std::size_t kMostMeasuredRuns = 15;
constexpr double kMeasuredSeconds = 1;  // after which three runs will do
constexpr double kLongRunSeconds = 5;   // for which one will

/// Whether running the node again is felt only in its session, and cannot wait for ever.
bool is_repeatable(const Node* node) {
  if (!node->has(kStateful) || call_kind(*node) != CallKind::kNone || is_random_op(*node))
    return true;
  if (node->op.find("Queue") != std::string::npos) return false;
  const auto is_state = [](const Type& type) {
    return type.is_ref || type.dtype == DType::kResource;
  };
  return std::ranges::any_of(node->inputs, is_state, &Value::type) ||
         std::ranges::any_of(node->outputs, is_state) ||
         std::ranges::count(node->outputs, DType::kVariant, &Type::dtype) > 0 ||
         node->op == "Assert" || node->op == "Empty";
}

bool has_repeatable_runs(const Subject& subject) {
  const Module needed = bind_signature(subject.module, subject.signature()).module;
  bool is_safe = true;
  for_each_called_graph(needed, needed.graph, false, [&](const Graph& graph) {
    is_safe = is_safe && std::ranges::all_of(graph.nodes(), is_repeatable);
  });
  return is_safe;
}

Instruments profiling_instruments(std::vector<WorkCounter>& counters) {
  const auto inspect = [&counters](const Module& module, const Node& node) {
    counters.emplace_back(module, node);
  };
  Instruments instruments{
      {}, std::make_shared<Trace>(inspect), std::make_shared<ResourceManager>()};
  instruments.resources->stage_profile = std::make_shared<StageProfile>();
  return instruments;
}

}  // namespace

Profiler::Profiler(const Subject& subject, const SessionOptions& options)
    : options_(options),
      instruments_(profiling_instruments(counters_)),
      instance_(subject, options, instruments_) {
  instruments_.trace->take_events();  // those of the init runs
}

Profiler::Run Profiler::traced_run(const Patience& patience, std::vector<Tensor>& results) const {
  const Stopwatch stopwatch;
  results = Watchdog(patience).watch(
      [&](const std::function<bool()>& should_cancel) { return instance_.run({should_cancel}); });
  return {stopwatch.seconds(), instruments_.trace->take_events()};
}

std::vector<Tensor> Profiler::run() {
  std::vector<Tensor> results;
  runs_ = {traced_run(instance_.subject().run_patience(), results)};
  gives_dataset_ = is_dataset(results);
  stages_of_first_run_ = stage_shares(*instruments_.resources->stage_profile);
  if (!gives_dataset_ && has_repeatable_runs(instance_.subject())) repeat();
  return results;
}

void Profiler::repeat() {
  Patience patience = instance_.subject().run_patience();
  patience.seconds = std::min(patience.seconds, Patience::kDefaultSeconds + 10 * runs_[0].seconds);
  std::vector<Run> warm;
  try {
    std::vector<Tensor> ignored;
    {
      // The second run packs the weights. It also compiles the loops, as some later run would.
      const cpu::EagerCompilation eager;
      traced_run(patience, ignored);
    }
    for (double spent = 0; warm.size() < kMostMeasuredRuns;) {
      spent += warm.emplace_back(traced_run(patience, ignored)).seconds;
      if (warm.size() < 3 ? warm[0].seconds > kLongRunSeconds : spent > kMeasuredSeconds) break;
    }
  } catch (const Error& error) {
    // The state that earlier runs left, such as an iterator at its end, may allow no more.
    if (error.code() == ErrorCode::kCancelled) throw;
  }
  if (warm.empty()) return;
  std::ranges::sort(warm, {}, &Run::seconds);
  runs_ = std::move(warm);
  is_warm_ = true;
}

Json Profiler::chrome_trace() const {
  return workbench::chrome_trace(*instruments_.trace, runs_[runs_.size() / 2].events);
}

std::vector<NodeRun> Profiler::typical_node_runs() const {
  const Trace& trace = *instruments_.trace;
  std::map<std::string, std::vector<double>> times;
  for (const Run& run : runs_) {
    for (const NodeRun& node : node_runs(trace, run.events))
      times[node.name].push_back(node.seconds);
  }
  std::map<std::string, double> medians;
  for (auto& [name, seconds] : times) medians[name] = quantile(seconds, 0.5);
  std::vector<NodeRun> typical = node_runs(trace, runs_[runs_.size() / 2].events);
  for (NodeRun& node : typical) {
    node.seconds = medians[node.name];
    node.work = counters_[node.event->step].count(node.event->inputs, node.event->outputs);
  }
  return typical;
}

Json Profiler::profile() const {
  std::optional<Peaks> peaks;
  if (!gives_dataset_ && !instance_.accelerator()) peaks.emplace(options_);
  Json report = time_shares(*instruments_.trace, typical_node_runs(), peaks ? &*peaks : nullptr);
  report["by_stage"] =
      gives_dataset_ ? stage_shares(*instruments_.resources->stage_profile) : stages_of_first_run_;
  if (!report["by_stage"].empty()) report["bottleneck"] = report["by_stage"][0]["name"];
  report.update(
      {{"inputs", describe_feeds(instance_.subject().feeds)},
       {"runs", runs_.size()},
       {"warm", is_warm_},
       {"run_seconds", runs_[runs_.size() / 2].seconds},
       {"peak_flops", peaks ? Json(peaks->operations_per_second(DType::kFloat32)) : Json()},
       {"peak_bytes_per_second", peaks ? Json(peaks->bytes_per_second()) : Json()}});
  return report;
}

}  // namespace headrace::workbench

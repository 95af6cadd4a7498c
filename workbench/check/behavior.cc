#include "workbench/check/behavior.h"

#include <headrace/datasets.h>

#include "core/dispatch.h"
#include "core/elements.h"
#include "graph/initial_values.h"
#include "ops/runtime/random_streams.h"

namespace headrace::workbench {
namespace {

constexpr int kMostElements = 1000;
constexpr int kStatefulRuns = 3;
// For all the steps of a pipeline after the first.
constexpr double kPipelineSeconds = 2;

/// Enough to see state carried from run to run, and a fair stretch of an iterator.
int runs_to_observe(const Graph& graph) {
  int runs = 1;
  for (const Node* node : graph.nodes()) {
    if (node->has(kUnbounded)) return 100;
    if (node->has(kStateful)) runs = kStatefulRuns;
  }
  return runs;
}

/// Adds a step for each call of `next`, until it returns false.
template <class Next>
void record_steps(Behavior& behavior, std::string_view kind, int limit, Patience patience,
                  const std::vector<std::string>& names, const Next& next) {
  const bool is_pipeline = limit > kStatefulRuns;
  const Stopwatch stopwatch;
  for (int index = 0; index < limit; ++index) {
    if (index == 1 && is_pipeline) patience.seconds = std::min(patience.seconds, kPipelineSeconds);
    Watchdog watchdog(patience);
    Behavior::Step step{fmt::format("{} {}", kind, index)};
    try {
      std::vector<Tensor> values;
      if (!watchdog.watch([&](const auto& should_cancel) { return next(values, should_cancel); }))
        return behavior.steps.push_back({"the end"});
      for (std::size_t i = 0; i < values.size(); ++i) {
        step.values.emplace_back(
            i < names.size() ? value_label(names[i]) : fmt::format("component {}", i), values[i]);
      }
    } catch (const Error& error) {
      if (patience.is_interrupted && patience.is_interrupted()) throw;
      step.error = error;
    }
    const bool is_late = step.error && watchdog.has_timed_out();
    if (!is_late || index == 0) behavior.steps.push_back(std::move(step));
    behavior.hangs = is_late && index == 0;
    behavior.was_cut_short = is_late || (is_pipeline && stopwatch.seconds() > kPipelineSeconds);
    behavior.is_partial = behavior.was_cut_short || index + 1 == kMostElements;
    if (behavior.was_cut_short) return;
  }
}

/// Without those that still hold their restored values, which a pass is free to freeze or drop.
std::map<std::string, Tensor> changed_variables(const Module& module, ResourceManager& resources) {
  std::map<std::string, Tensor> values = resources.variable_values();
  const auto drop_unchanged = [&](const Graph& graph) {
    for (const Node* node : graph.nodes()) {
      const Tensor* initial = initial_value(*node);
      const auto found = initial ? values.find(variable_key(*node)) : values.end();
      if (found != values.end() && found->second == *initial) values.erase(found);
    }
  };
  drop_unchanged(module.graph);
  for (const auto& entry : module.functions) drop_unchanged(entry.second.body);
  return values;
}

std::string element_text(const Tensor& tensor, std::int64_t index) {
  const std::string text =
      to_string(Tensor::view(tensor.dtype(), {}, element_at(tensor.data(), tensor.dtype(), index)));
  return text.substr(text.find('{') + 1, text.size() - text.find('{') - 2);
}

/// A complex number gives two.
std::vector<double> as_doubles(const Tensor& tensor) {
  const Tensor wide =
      cast(tensor, contains(kComplexes, tensor.dtype()) ? DType::kComplex128 : DType::kFloat64);
  const auto* first = static_cast<const double*>(wide.data());
  return {first, first + wide.byte_size() / sizeof(double)};
}

/// The position of the first element that is too far off, or -1.
std::int64_t compare_floats(const Tensor& wanted, const Tensor& got, double tolerance,
                            double least_scale, double& worst_error) {
  const bool is_complex = contains(kComplexes, wanted.dtype());
  const std::vector<double> a = as_doubles(wanted);
  const std::vector<double> b = as_doubles(got);
  const double scale =
      std::max({std::numeric_limits<double>::min(), least_scale, largest_magnitude(wanted)});
  constexpr double kLeastForHalves = 0.02;  // a few of their roundings
  const double allowed =
      is_half(wanted.dtype()) && tolerance > 0 ? std::max(tolerance, kLeastForHalves) : tolerance;
  std::int64_t first = -1;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if ((a[i] == b[i] && std::signbit(a[i]) == std::signbit(b[i])) ||
        (std::isnan(a[i]) && std::isnan(b[i])))
      continue;
    const double error = std::abs(a[i] - b[i]) / scale;
    if (std::isfinite(error)) worst_error = std::max(worst_error, error);
    if (first < 0 && (allowed == 0 || std::isnan(error) || error > allowed))
      first = static_cast<std::int64_t>(is_complex ? i / 2 : i);
  }
  return first;
}

std::string compare_tensors(const Tensor& wanted, const Tensor& got, double tolerance,
                            double least_scale, double& worst_error) {
  if (Type::of(wanted) != Type::of(got)) {
    return fmt::format("is {}, not {}", to_string(Type::of(got)), to_string(Type::of(wanted)));
  }
  const DType dtype = wanted.dtype();
  if (is_handle(dtype) || wanted == got) return "";
  std::int64_t index = 0;
  if (contains(kFloats | kHalves | kComplexes, dtype)) {
    index = compare_floats(wanted, got, tolerance, least_scale, worst_error);
  } else {
    while (element_text(wanted, index) == element_text(got, index)) ++index;
  }
  if (index < 0) return "";
  return fmt::format("has {} at index {}, not {}", element_text(got, index), index,
                     element_text(wanted, index));
}

std::string compare_steps(const Behavior::Step& wanted, const Behavior::Step& got, double tolerance,
                          const Scales& scales, double& worst_error) {
  const auto outcome = [](const Behavior::Step& step) {
    if (!step.error) return fmt::format("{} with {} values", step.label, step.values.size());
    return step.label +
           (step.error->code() == ErrorCode::kOutOfRange ? " reaching the end" : " failing");
  };
  if (outcome(wanted) != outcome(got)) {
    const auto& error = got.error ? got.error : wanted.error;
    return fmt::format("there is {} in place of {}{}{}", outcome(got), outcome(wanted),
                       error ? ": " : "", error ? error->what() : "");
  }
  std::string first;
  for (std::size_t i = 0; i < wanted.values.size(); ++i) {
    const auto scale = scales.find(wanted.values[i].first);
    const std::string difference =
        compare_tensors(wanted.values[i].second, got.values[i].second, tolerance,
                        scale == scales.end() ? 0 : scale->second, worst_error);
    if (first.empty() && !difference.empty())
      first = fmt::format("{}: {} {}", wanted.label, wanted.values[i].first, difference);
  }
  return first;
}

}  // namespace

void Behavior::throw_if_it_fails() const {
  if (const std::optional<Error>& error = steps.front().error) throw Error(*error);
}

Behavior observe(const Subject& subject, const SessionOptions& options, const PassHooks& hooks) {
  const Instruments instruments{hooks, nullptr, std::make_shared<ResourceManager>()};
  make_random_ops_repeatable(*instruments.resources);
  const Instance instance(subject, options, instruments);
  Behavior behavior;
  Tensor dataset;
  record_steps(behavior, "run", runs_to_observe(subject.module.graph), subject.run_patience(),
               subject.fetches,
               [&](std::vector<Tensor>& results, const std::function<bool()>& should_cancel) {
                 if (dataset.has_value()) return false;
                 results = instance.run({should_cancel});
                 if (is_dataset(results)) dataset = results[0];
                 return true;
               });
  if (dataset.has_value()) {
    behavior = {};
    DatasetIterator iterator(dataset);
    record_steps(behavior, "element", kMostElements, subject.patience, {},
                 [&](std::vector<Tensor>& element, const std::function<bool()>& should_cancel) {
                   return iterator.next(element, should_cancel);
                 });
  }
  if (behavior.was_cut_short) return behavior;
  const auto variables = changed_variables(subject.module, *instruments.resources);
  Behavior::Step& state = behavior.steps.emplace_back(Behavior::Step{"the variables"});
  for (const auto& [name, value] : variables) state.values.emplace_back(value_label(name), value);
  return behavior;
}

double tolerance_for(const Pass& pass, double tolerance) {
  constexpr double kFewTf32Roundings = 5e-3;
  return pass.name == "tf32" && tolerance > 0 ? std::max(tolerance, kFewTf32Roundings) : tolerance;
}

void check_tolerance(double tolerance) {
  if (std::isnan(tolerance) || tolerance < 0) reject("the tolerance cannot be {}", tolerance);
}

std::string value_label(const std::string& name) { return fmt::format("'{}'", name); }

double largest_magnitude(const Tensor& tensor) {
  double largest = 0;
  for (const double value : as_doubles(tensor)) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

Comparison compare_behaviors(const Behavior& wanted, const Behavior& got, double tolerance,
                             const Scales& scales) {
  // A side that ends sooner says so in a step, unless it was cut short.
  Comparison comparison;
  for (std::size_t i = 0; i < std::min(wanted.steps.size(), got.steps.size()); ++i) {
    const std::string difference =
        compare_steps(wanted.steps[i], got.steps[i], tolerance, scales, comparison.worst_error);
    if (comparison.difference.empty()) comparison.difference = difference;
  }
  return comparison;
}

}  // namespace headrace::workbench

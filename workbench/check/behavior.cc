#include "workbench/check/behavior.h"

#include <cstring>

#include <headrace/analysis.h>
#include <headrace/datasets.h>
#include <headrace/variable_uses.h>

#include "core/dispatch.h"
#include "core/elements.h"
#include "graph/initial_values.h"
#include "ops/runtime/random_streams.h"
#include "session/binding.h"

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
    if (node->has(kUnbounded) && call_kind(*node) != CallKind::kLoop) return 100;
    if (node->has(kStateful)) runs = kStatefulRuns;
  }
  return runs;
}

bool leaves_nothing_behind(const Node* node) {
  if (node->op.find("Dataset") != std::string::npos) return false;
  return !node->has(kStateful) || is_variable(*node) || reads_variable(*node) ||
         call_kind(*node) != CallKind::kNone || node->op.starts_with("TensorArray") ||
         node->op == "Assert" || node->op == "Snapshot" || node->op == "_Jitter";
}

bool runs_leave_nothing(const Subject& subject) {
  const Module needed = bind_signature(subject.module, subject.signature()).module;
  bool is_clean = true;
  for_each_called_graph(needed, needed.graph, false, [&](const Graph& graph) {
    is_clean = is_clean && std::ranges::all_of(graph.nodes(), leaves_nothing_behind);
  });
  return is_clean;
}

std::string value_label(const std::string& name) { return fmt::format("'{}'", name); }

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
    // Which of a failed run's effects took place is open, and so is all that follows.
    behavior.has_open_state = !is_pipeline && behavior.steps.back().error;
    if (behavior.was_cut_short || behavior.has_open_state) return;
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

}  // namespace

void Behavior::throw_if_it_fails() const {
  if (const std::optional<Error>& error = steps.front().error) throw Error(*error);
}

Observer::Observer(Subject subject, SessionOptions options, PassHooks hooks)
    : subject_(std::move(subject)), options_(std::move(options)), instruments_{std::move(hooks)} {}

void Observer::start_session() {
  instance_.reset();
  if (on_new_session) on_new_session();
  instruments_.resources = std::make_shared<ResourceManager>();
  make_random_ops_repeatable(*instruments_.resources);
  instance_.emplace(subject_, options_, instruments_);
}

Behavior Observer::observe(const Feeds& feeds, std::optional<double> seconds) {
  const auto name = [](const auto& feed) -> const std::string& { return feed.first; };
  const bool is_new = !instance_ || !std::ranges::equal(feeds, subject_.feeds, {}, name, name);
  subject_.feeds = feeds;
  if (is_new || !is_repeatable_) start_session();
  if (is_new) {
    is_repeatable_ = runs_leave_nothing(subject_);
    patience_ = subject_.run_patience();
  }
  Patience patience = patience_;
  if (seconds && std::isfinite(patience.seconds))
    patience.seconds = std::min(patience.seconds, *seconds);

  Behavior behavior;
  Tensor dataset;
  record_steps(behavior, "run", is_repeatable_ ? 1 : runs_to_observe(subject_.module.graph),
               patience, subject_.fetches,
               [&](std::vector<Tensor>& results, const std::function<bool()>& should_cancel) {
                 if (dataset.has_value()) return false;
                 results = instance_->run({should_cancel});
                 if (is_dataset(results)) dataset = results[0];
                 return true;
               });
  if (dataset.has_value()) {
    behavior = {};
    DatasetIterator iterator(dataset);
    record_steps(behavior, "element", kMostElements, subject_.patience, {},
                 [&](std::vector<Tensor>& element, const std::function<bool()>& should_cancel) {
                   return iterator.next(element, should_cancel);
                 });
  }
  if (behavior.was_cut_short || behavior.has_open_state) return behavior;
  const auto variables = changed_variables(subject_.module, *instruments_.resources);
  Behavior::Step& state = behavior.steps.emplace_back(Behavior::Step{"the variables"});
  for (const auto& [name, value] : variables) state.values.emplace_back(value_label(name), value);
  return behavior;
}

Behavior observe(const Subject& subject, const SessionOptions& options, const PassHooks& hooks) {
  return Observer(subject, options, hooks).observe(subject.feeds);
}

bool is_same_element(const Tensor& a, const Tensor& b, std::int64_t index) {
  if (a.dtype() == DType::kString)
    return a.values<std::string>()[index] == b.values<std::string>()[index];
  return std::memcmp(element_at(a.data(), a.dtype(), index), element_at(b.data(), b.dtype(), index),
                     size_of(a.dtype())) == 0;
}

std::optional<std::int64_t> first_other_element(const Tensor& wanted, const Tensor& got) {
  if (Type::of(wanted) != Type::of(got)) return 0;
  if (is_handle(wanted.dtype()) || wanted == got) return std::nullopt;
  if (!is_floating(wanted.dtype())) {
    std::int64_t index = 0;
    while (is_same_element(wanted, got, index)) ++index;
    return index;
  }
  const std::vector<double> a = as_doubles(wanted);
  const std::vector<double> b = as_doubles(got);
  const auto [other, ignored] = std::ranges::mismatch(a, b, [](double x, double y) {
    return (x == y && std::signbit(x) == std::signbit(y)) || (std::isnan(x) && std::isnan(y));
  });
  if (other == a.end()) return std::nullopt;
  return (other - a.begin()) / (std::ssize(a) / wanted.size());
}

std::string describe_difference(const Tensor& wanted, const Tensor& got, std::int64_t index) {
  if (Type::of(wanted) != Type::of(got))
    return fmt::format("is {}, not {}", to_string(Type::of(got)), to_string(Type::of(wanted)));
  return fmt::format("has {} at index {}, not {}", element_text(got, index), index,
                     element_text(wanted, index));
}

std::string difference_in_outcome(const Behavior::Step& wanted, const Behavior::Step& got) {
  const auto outcome = [](const Behavior::Step& step) {
    if (!step.error) return fmt::format("{} gives {} values", step.label, step.values.size());
    return step.label +
           (step.error->code() == ErrorCode::kOutOfRange ? " reaches the end" : " fails");
  };
  if (outcome(wanted) == outcome(got)) return "";
  const auto& error = got.error ? got.error : wanted.error;
  return fmt::format("{}, where in the baseline {}{}{}", outcome(got), outcome(wanted),
                     error ? ": " : "", error ? error->what() : "");
}

std::string difference_in_bits(const Behavior& wanted, const Behavior& got) {
  // A side that ends sooner says so in a step, unless it was cut short.
  for (std::size_t i = 0; i < std::min(wanted.steps.size(), got.steps.size()); ++i) {
    const Behavior::Step& step = wanted.steps[i];
    if (std::string outcome = difference_in_outcome(step, got.steps[i]); !outcome.empty())
      return outcome;
    for (std::size_t v = 0; v < step.values.size(); ++v) {
      const auto& [label, value] = step.values[v];
      const Tensor& other = got.steps[i].values[v].second;
      if (const auto index = first_other_element(value, other))
        return fmt::format("{}: {} {}", step.label, label,
                           describe_difference(value, other, *index));
    }
  }
  return "";
}

}  // namespace headrace::workbench

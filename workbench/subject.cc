#include "workbench/subject.h"

#include <headrace/analysis.h>

#include "core/fail.h"
#include "session/binding.h"

namespace headrace::workbench {
namespace {

Callable prepare_timed(const Session& session, const Signature& signature, double& seconds) {
  const Stopwatch stopwatch;
  Callable callable = session.prepare(signature);
  seconds = stopwatch.seconds();
  return callable;
}

}  // namespace

Signature default_outputs(const Module& module) {
  const Graph& graph = module.graph;
  Signature signature;
  for (const Interface::Entry& output : module.interface.outputs)
    signature.fetches.push_back(output.name);
  if (!signature.fetches.empty()) return signature;
  // A serialized dataset states its result, and its other loose ends are TensorFlow's own notes.
  for (const Node* result : graph.results()) signature.fetches.push_back(result->name);
  if (!signature.fetches.empty()) return signature;
  std::vector<std::string> datasets;
  for (const Node* sink : sinks(graph)) {
    // TensorFlow adds one of these to each iterator, for a use that few make of it.
    if (sink->op == "IteratorToStringHandle") continue;
    if (sink->outputs.empty()) signature.targets.push_back(sink->name);
    for (int port = 0; port < std::ssize(sink->outputs); ++port) {
      const Value output = sink->output(port);
      if (output.dtype() == DType::kResource || (output.type().is_ref && sink->inputs.empty())) {
        signature.targets.push_back(sink->name);
      } else {
        (output.dtype() == DType::kVariant ? datasets : signature.fetches).push_back(output.name());
      }
    }
  }
  // Beside other outputs, a loose dataset is the dead copy that a one-shot iterator leaves.
  if (signature.fetches.empty()) signature.fetches = datasets;
  return signature;
}

void Subject::apply_defaults() {
  if (fetches.empty() && targets.empty()) {
    Signature sinks = default_outputs(module);
    const auto is_init = [&](const std::string& name) {
      return std::ranges::count(inits, module.graph.locate(name).node, [&](const auto& init) {
               return module.graph.locate(init).node;
             }) > 0;
    };
    std::erase_if(sinks.fetches, is_init);
    std::erase_if(sinks.targets, is_init);
    fetches = sinks.fetches;
    targets = sinks.targets;
  }
  const auto has_sample = [](const Node* node) { return node->attrs.contains(kSampleAttr); };
  if (std::ranges::none_of(module.graph.nodes(), has_sample)) return;
  for (const Node* node : unfed_placeholders()) {
    if (has_sample(node)) feeds[node->name] = node->attr<Tensor>(kSampleAttr);
  }
}

void Subject::require_outputs() const {
  if (fetches.empty() && targets.empty()) reject("the graph has nothing to run");
}

Signature Subject::signature() const { return {names_of(feeds), fetches, targets}; }

std::vector<const Node*> Subject::unfed_placeholders() const {
  const Binding binding = bind_signature(module, signature());
  std::vector<const Node*> unfed = binding.unfed_placeholders();
  for (const Node*& node : unfed) node = &module.graph.node(node->name);
  return unfed;
}

Patience Subject::run_patience() const {
  if (std::isnan(patience.seconds) || patience.seconds <= 0)
    reject("the timeout must be positive, not {}", patience.seconds);
  Patience result = patience;
  if (!has_node(module, [](const Node* node) { return node->has(kUnbounded); }))
    result.seconds = std::numeric_limits<double>::infinity();
  return result;
}

Instance::Instance(const Subject& subject, const SessionOptions& options,
                   const Instruments& instruments)
    : subject_(subject),
      accelerator_(find_accelerator(options.device)),
      session_(instruments.make_session(subject.module, options)),
      callable_(prepare_timed(session_, subject.signature(), prepare_seconds_)) {
  for (const std::string& init : subject.inits) {
    Watchdog(subject.run_patience()).watch([&](const std::function<bool()>& should_cancel) {
      session_.run({}, subject.init_feeds, {init}, {should_cancel});
    });
  }
}

std::vector<Tensor> Instance::run(const RunOptions& options) const {
  std::vector<Tensor> results;
  try {
    callable_.run(values_of(subject_.feeds), results, options);
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (!subject_.inits.empty() || !message.ends_with("has not been initialized")) throw;
    fail(error.code(), "{}; name its initializer with --init, or with init= in Python", message);
  }
  return results;
}

bool has_node(const Module& module, const std::function<bool(const Node*)>& test) {
  return std::ranges::any_of(module.graph.nodes(), test) ||
         std::ranges::any_of(module.functions, [&](const auto& entry) {
           return std::ranges::any_of(entry.second.body.nodes(), test);
         });
}

std::vector<std::string> names_of(const Feeds& feeds) {
  std::vector<std::string> names;
  for (const auto& feed : feeds) names.push_back(feed.first);
  return names;
}

std::vector<Tensor> values_of(const Feeds& feeds) {
  std::vector<Tensor> values;
  for (const auto& feed : feeds) values.push_back(feed.second);
  return values;
}

bool is_dataset(const std::vector<Tensor>& results) {
  return results.size() == 1 && results[0].dtype() == DType::kVariant;
}

}  // namespace headrace::workbench

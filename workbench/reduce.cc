#include "workbench/check.h"

// Two moves shrink a subject: fetch one node instead of its outputs, and feed a node the value that
// it had, which cuts off all before it.
namespace headrace::workbench {
namespace {

constexpr double kReduceSeconds = 30;

/// Only what the subject needs, with each feed a placeholder that carries its value.
Subject extracted(const Subject& subject) {
  Signature signature = subject.signature();
  signature.targets.insert(signature.targets.end(), subject.inits.begin(), subject.inits.end());
  const Module needed = optimize(subject.module, signature, "none");
  Subject result{Module(needed.graph.ops()), subject.fetches, subject.targets, {}, subject.inits};
  result.module.functions = needed.functions;
  result.module.producer = needed.producer;
  std::map<std::string, Value> fed;
  for (const std::string& name : signature.feeds) fed[name] = needed.graph.value(name);
  std::vector<const Node*> copies(needed.graph.id_limit());
  for (const Node* node : needed.graph.nodes()) {
    NodeSpec spec = needed.graph.spec_of(*node, copies);
    const auto feed =
        std::ranges::find(fed, node, [](const auto& entry) { return entry.second.node; });
    if (feed != fed.end()) {
      if (needed.graph.use_count(*node) == 0) continue;
      spec.attrs.insert_or_assign("shape", subject.module.graph.value(feed->first).shape());
      spec.attrs.insert_or_assign(kSampleAttr,
                                  result.feeds[node->name] = subject.feeds.at(feed->first));
    }
    copies[node->id] = &result.module.graph.add(std::move(spec));
  }
  result.init_feeds = subject.init_feeds;
  std::erase_if(result.init_feeds, [&](const auto& feed) {
    return !result.module.graph.find(parse_tensor_name(feed.first).node);
  });
  return result;
}

class Reducer {
 public:
  Reducer(Subject subject, const Trial& trial, const CheckOptions& options)
      : best_(std::move(subject)), trial_(trial), options_(options), baseline_(options.session) {
    baseline_.passes = options.baseline;
    attempt(best_);
  }

  Subject run(const std::string& suspect) && {
    if (!fetch_only(suspect)) {
      for (const std::string& name : names_in_order()) {
        if (fetch_only(name)) break;
      }
    }
    // From the outputs back, so that each cut takes as much as it can.
    const std::vector<std::string> names = names_in_order();
    for (auto name = names.rbegin(); name != names.rend(); ++name) cut_at(*name);
    Subject without_inits = best_;
    without_inits.inits.clear();
    attempt(without_inits);
    return std::move(best_);
  }

 private:
  bool is_late() const { return stopwatch_.seconds() > kReduceSeconds; }

  std::vector<std::string> names_in_order() const {
    std::vector<std::string> names;
    for (const Node* node : best_.module.graph.nodes()) {
      if (!node->inputs.empty()) names.push_back(node->name);
    }
    return names;
  }

  /// Keeps the candidate if it still shows a difference.
  bool attempt(const Subject& candidate) {
    try {
      Subject small = extracted(candidate);
      if (trial_.run(small, observe(small, baseline_), options_).comparison.difference.empty())
        return false;
      best_ = std::move(small);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  bool fetch_only(const std::string& name) {
    const Node* node = best_.module.graph.find(name);
    if (!node || is_late()) return false;
    Subject candidate = best_;
    candidate.fetches.clear();
    candidate.targets.clear();
    if (node->outputs.empty())
      (node->op == "_Retval" ? candidate.fetches : candidate.targets).push_back(name);
    for (int port = 0; port < std::ssize(node->outputs); ++port)
      candidate.fetches.push_back(node->output(port).name());
    return attempt(candidate);
  }

  void cut_at(const std::string& name) {
    const Node* node = best_.module.graph.find(name);
    if (!node || is_late() || node->outputs.size() != 1 || is_handle(node->outputs[0].dtype))
      return;
    Subject candidate = best_;
    candidate.fetches = {name};
    candidate.targets.clear();
    const Behavior behavior = observe(candidate, baseline_);
    if (behavior.fails()) return;
    candidate = best_;
    candidate.feeds[name] = behavior.steps[0].values[0].second;
    attempt(candidate);
  }

  Subject best_;
  const Trial& trial_;
  const CheckOptions& options_;
  SessionOptions baseline_;
  Stopwatch stopwatch_;
};

}  // namespace

Subject reduce(Subject subject, const Trial& trial, const std::string& suspect,
               const CheckOptions& options) {
  return Reducer(std::move(subject), trial, options).run(suspect);
}

}  // namespace headrace::workbench

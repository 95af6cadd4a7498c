#include <ranges>

#include "session/optimize.h"
#include "workbench/check/blame.h"

// Three moves shrink a subject: fetch one node instead of its outputs; turn a node into a feed or a
// constant with the value that it had, which cuts off all before it; and bypass a node.
namespace headrace::workbench {
namespace {

constexpr double kReduceSeconds = 30;

/// With `node` made a constant or, where there is none, left out in favour of its first input.
Subject without_node(Subject subject, const std::string& name, const Tensor* constant) {
  const Graph& source = subject.module.graph;
  Graph graph(source.ops());
  std::vector<const Node*> copies(source.id_limit());
  for (const Node* node : source.nodes()) {
    const NodeSpec spec = source.spec_of(*node, copies);
    if (node->name != name) {
      copies[node->id] = &graph.add(spec);
    } else {
      copies[node->id] =
          constant ? &graph.add({"Const", {}, {{"value", *constant}}, name}) : spec.inputs[0].node;
    }
  }
  subject.module.graph = std::move(graph);
  return subject;
}

class Reducer {
 public:
  Reducer(Subject subject, const Trial& trial, const Pass* culprit, const CheckOptions& options)
      : best_(std::move(subject)),
        trial_(trial),
        culprit_(culprit),
        baseline_fails_(observe_baseline(best_, options).fails()),
        options_(options) {
    attempt([&] { return best_; });
  }

  Subject run(const std::string& suspect) && {
    if (!fetch_only(suspect)) {
      for (const std::string& name : names_in_order()) {
        if (fetch_only(name)) break;
      }
    }
    // From the outputs back, so that each cut takes as much as it can.
    const std::vector<std::string> names = names_in_order();
    for (const std::string& name : std::views::reverse(names)) cut_at(name);
    for (const std::string& name : names_in_order()) bypass(name);
    Subject without_inits = best_;
    without_inits.inits.clear();
    attempt([&] { return without_inits; });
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

  /// Keeps the candidate if it still shows a difference, and no other fault has taken its place.
  bool attempt(const std::function<Subject()>& make_candidate) {
    try {
      Subject small = with_samples(make_candidate());
      const Behavior wanted = observe_baseline(small, options_);
      if (wanted.fails() && !baseline_fails_) return false;
      Judge judge(small);
      const Trial::Result result = trial_.run(small, wanted, options_, judge);
      if (result.comparison.difference.empty() ||
          std::ranges::count(result.rewrites, culprit_, &PassEvent::pass) == 0)
        return false;
      best_ = std::move(small);
      return true;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kCancelled) throw;
      return false;
    }
  }

  bool fetch_only(const std::string& name) {
    if (!best_.module.graph.find(name) || is_late()) return false;
    return attempt([&] {
      const Signature whole = whole_nodes(best_.module, {.targets = {name}});
      Subject candidate = best_;
      candidate.fetches = whole.fetches;
      candidate.targets = whole.targets;
      return candidate;
    });
  }

  void cut_at(const std::string& name) {
    const Node* node = best_.module.graph.find(name);
    if (!node || is_late() || node->outputs.size() != 1 || is_handle(node->outputs[0].dtype))
      return;
    Subject candidate = best_;
    candidate.fetches = {name};
    candidate.targets.clear();
    // A node that only an init run needs may lack its feeds here.
    Behavior behavior;
    if (!succeeds([&] { behavior = observe_baseline(candidate, options_); }) || behavior.fails())
      return;
    const Tensor& value = behavior.steps[0].values.at(0).second;
    candidate = best_;
    candidate.feeds[name] = value;
    if (!attempt([&] { return candidate; }))
      attempt([&] { return without_node(best_, name, &value); });
  }

  void bypass(const std::string& name) {
    const Node* node = best_.module.graph.find(name);
    if (!node || is_late() || node->outputs.size() != 1 || node->inputs[0].port != 0) return;
    attempt([&] { return without_node(best_, name, nullptr); });
  }

  Subject best_;
  const Trial& trial_;
  const Pass* culprit_;
  bool baseline_fails_;
  const CheckOptions& options_;
  Stopwatch stopwatch_;
};

}  // namespace

Subject with_samples(const Subject& subject) {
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
  result.patience = subject.patience;
  result.init_feeds = subject.init_feeds;
  std::erase_if(result.init_feeds, [&](const auto& feed) {
    return !result.module.graph.find(result.module.graph.locate(feed.first).node);
  });
  return result;
}

Subject reduce(Subject subject, const Trial& trial, const PassEvent& culprit,
               const CheckOptions& options) {
  return Reducer(std::move(subject), trial, culprit.pass, options).run(culprit.node);
}

}  // namespace headrace::workbench

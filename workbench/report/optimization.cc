#include "workbench/report/optimization.h"

#include <headrace/analysis.h>

#include "graph/rewriting/origins.h"
#include "workbench/measure/stepper.h"

namespace headrace::workbench {
namespace {

/// A node's `origins` would not do: several nodes may have the same ones, as all that were made
/// from one ONNX node do, and they do not tell which rewrite made it.
class Genealogist {
 public:
  explicit Genealogist(Optimization& result) : result_(result) {}

  void note_rewrite(const RewriteSite& site) {
    const Exchange exchange(site.graph, site.rewrite);
    const std::size_t kind = result_.kinds.add(site, exchange);
    if (!site.function.empty()) return;
    if (is_call(site.rewrite.node) && !exchange.is_wrapping && !exchange.added.empty()) {
      result_.has_inlined = true;
      for (const Node* node : exchange.added) made_[node] = {{node->name}};
      return;
    }
    const std::string helped = ancestry_of(site.rewrite.node).sources.back();
    for (const Node* node : exchange.added) made_[node] = {{helped}, kind, false};
    if (exchange.is_wrapping) return;
    Optimization::Ancestry heir{take_sources(exchange.removed), kind};
    if (heir.sources.empty()) return;
    (exchange.added.empty() ? result_.ended.emplace_back() : made_[exchange.added.back()]) =
        std::move(heir);
  }

  void note_module(const Pass* /*pass*/, const Module& module) {
    result_.module = module;
    result_.ancestries.clear();
    for (const Node* node : module.graph.nodes())
      result_.ancestries[node->name] = ancestry_of(*node);
  }

 private:
  Optimization::Ancestry& ancestry_of(const Node& node) {
    return made_.try_emplace(&node, Optimization::Ancestry{{node.name}}).first->second;
  }

  std::vector<std::string> take_sources(const std::vector<const Node*>& nodes) {
    std::vector<std::string> all;
    for (const Node* node : nodes) {
      Optimization::Ancestry& ancestry = ancestry_of(*node);
      if (std::exchange(ancestry.is_heir, false))
        absorb_origins(all, std::exchange(ancestry.sources, {node->name}));
    }
    return all;
  }

  Optimization& result_;
  std::map<const Node*, Optimization::Ancestry> made_;
};

/// Unlike a Profiler, it runs one step at a time, so that two of them can take turns.
class NodeTimer {
 public:
  NodeTimer(const Subject& subject, SessionOptions options)
      : instruments_{{}, std::make_shared<Trace>()}, stepper_(start(subject, std::move(options))) {
    stepper_.warm_up(0);
    instruments_.trace->take_events();  // of the init nodes and the first runs
  }

  bool is_pipeline() const { return stepper_.is_pipeline(); }

  /// The least time is that of a warm run that nothing interrupted.
  void run() {
    stepper_.seconds_per_step(1);
    for (const Trace::Event& event : instruments_.trace->take_events()) {
      const std::string& name = instruments_.trace->steps()[event.step].name;
      double& least = least_.try_emplace(name, event.seconds()).first->second;
      least = std::min(least, event.seconds());
    }
  }

  const NodeSeconds& least_seconds() const { return least_; }

 private:
  Stepper start(const Subject& subject, SessionOptions options) {
    options.inter_op_threads = 1;
    const auto make = [&subject, options, instruments = instruments_] {
      return std::make_shared<const Instance>(subject, options, instruments);
    };
    return {make(), make};
  }

  Instruments instruments_;
  Stepper stepper_;
  NodeSeconds least_;
};

}  // namespace

Optimization::Optimization(const Subject& subject, const SessionOptions& session)
    : options(session), module(subject.module) {
  Genealogist genealogist(*this);
  Instruments instruments;
  instruments.hooks.wants_near_misses = false;
  instruments.hooks.on_event = [](const PassEvent& /*event*/) {};  // `on_rewrite` comes with it
  instruments.hooks.on_rewrite = std::bind_front(&Genealogist::note_rewrite, &genealogist);
  instruments.hooks.on_change = std::bind_front(&Genealogist::note_module, &genealogist);
  instruments.make_session(subject.module, session).prepare(subject.signature());
}

std::array<NodeSeconds, 2> time_nodes(const Subject& subject,
                                      const std::array<SessionOptions, 2>& sides) {
  if (find_accelerator(sides[0].device)) return {};
  std::array timers = {NodeTimer(subject, sides[0]), NodeTimer(subject, sides[1])};
  if (timers[0].is_pipeline()) return {};
  constexpr int kLeastRuns = 8;
  constexpr double kSeconds = 1;
  const Stopwatch stopwatch;
  for (int run = 0; run < kLeastRuns || stopwatch.seconds() < kSeconds; ++run) {
    for (NodeTimer& timer : timers) timer.run();
  }
  return {timers[0].least_seconds(), timers[1].least_seconds()};
}

std::vector<KindSeconds> seconds_by_kind(const Optimization& baseline,
                                         const Optimization& candidate,
                                         const std::array<NodeSeconds, 2>& seconds) {
  const auto seconds_of = [&](int side, const std::string& name) {
    return seconds[side].contains(name) ? seconds[side].at(name) : 0.0;
  };
  NodeSeconds by_source;
  for (const Optimization::Ancestry& ancestry : baseline.ended) {
    for (const std::string& source : ancestry.sources) by_source[source] = 0;
  }
  for (const auto& [name, ancestry] : baseline.ancestries) {
    for (const std::string& source : ancestry.sources)
      by_source[source] += seconds_of(0, name) / static_cast<double>(ancestry.sources.size());
  }
  std::vector<KindSeconds> result(candidate.kinds.all().size());
  const auto charge_sources = [&](const Optimization::Ancestry& ancestry, std::size_t kind) {
    for (const std::string& source : ancestry.sources) {
      if (ancestry.is_heir && by_source.contains(source))
        result[kind].before = result[kind].before.value_or(0) + by_source.at(source);
    }
  };
  for (const Optimization::Ancestry& ancestry : candidate.ended) {
    if (ancestry.kind) charge_sources(ancestry, *ancestry.kind);
  }
  for (const auto& [name, ancestry] : candidate.ancestries) {
    if (!ancestry.kind) continue;
    charge_sources(ancestry, *ancestry.kind);
    result[*ancestry.kind].after += seconds_of(1, name);
  }
  return result;
}

}  // namespace headrace::workbench

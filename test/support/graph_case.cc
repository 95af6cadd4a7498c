#include "test/support/graph_case.h"

#include <ostream>
#include <ranges>

#include <fmt/ranges.h>

#include <headrace/formats.h>

#include "ops/runtime/resources.h"

namespace headrace {
namespace {

std::vector<bool> nodes_that_run(const GraphCase& graph, bool with_inits) {
  const Graph& nodes = graph.module->graph;
  std::vector<const Node*> roots;
  for (const auto* names : {&graph.fetches, &graph.targets, &graph.inits}) {
    if (names == &graph.inits && !with_inits) continue;
    for (const std::string& name : *names)
      roots.push_back(&nodes.node(parse_tensor_name(name).node));
  }
  std::vector<Value> fed;
  for (const auto& feed : graph.runs[0]) fed.push_back(nodes.value(feed.first));
  return nodes.reachable_from(roots, fed);
}

}  // namespace

std::ostream& workbench::operator<<(std::ostream& out, const GraphCase& graph) {
  Signature shown = graph.signature();
  shown.targets.insert(shown.targets.end(), graph.inits.begin(), graph.inits.end());
  const std::vector<bool> is_run = nodes_that_run(graph, true);
  const Graph& nodes = graph.module->graph;
  std::erase_if(shown.feeds, [&](const std::string& name) {
    return std::ranges::count(graph.fetches, name) == 0 &&
           std::ranges::none_of(nodes.uses(nodes.node(name)),
                                [&](const Use& use) { return is_run[use.consumer->id]; });
  });
  try {
    out << '\n' << serialize_module(optimize(*graph.module, shown, "none"), GraphFormat::kHr);
  } catch (const Error&) {
    out << '\n' << serialize_module(*graph.module, GraphFormat::kHr);  // whole, for want of better
  }
  out << fmt::format("# init: {}\n# fetch: {}\n# target: {}\n", fmt::join(graph.inits, " "),
                     fmt::join(graph.fetches, " "), fmt::join(graph.targets, " "));
  for (std::size_t run = 0; run < graph.runs.size(); ++run) {
    for (const std::string& name : shown.feeds)
      out << fmt::format("# run {}: {} = {}\n", run, name, to_string(graph.runs[run].at(name), 24));
  }
  return out;
}

std::vector<GraphCase> simpler_cases(const GraphCase& graph) {
  std::vector<GraphCase> simpler;
  const auto leave_out_one = [&](auto list) {
    for (std::ptrdiff_t i = 0; i < std::ssize(graph.*list); ++i) {
      auto& shorter = simpler.emplace_back(graph).*list;
      shorter.erase(shorter.begin() + i);
    }
  };
  if (graph.runs.size() > 1) leave_out_one(&GraphCase::runs);
  if (graph.fetches.size() + graph.targets.size() > 1) {
    leave_out_one(&GraphCase::targets);
    leave_out_one(&GraphCase::fetches);
  }
  const std::vector<bool> is_run = nodes_that_run(graph, false);
  const std::vector<const Node*> nodes = graph.module->graph.nodes();
  for (const Node* node : std::views::reverse(nodes)) {
    if (!is_run[node->id] || graph.runs[0].contains(node->name)) continue;
    if (const auto cut = graph.cuts.find(node->name); cut != graph.cuts.end()) {
      for (GraphCase::Feeds& feeds : simpler.emplace_back(graph).runs) feeds.insert(*cut);
    }
    // A fetch moves up to an input, so that the last op goes.
    const auto position = std::ranges::find(graph.fetches, node->name) - graph.fetches.begin();
    if (position == std::ssize(graph.fetches)) continue;
    for (const Value& input : node->inputs) {
      if (!input.type().is_ref && !is_handle(input.dtype()))
        simpler.emplace_back(graph).fetches[position] = input.name();
    }
  }
  return simpler;
}

workbench::Behavior behavior_of(const GraphCase& graph, const SessionOptions& options,
                                const Module* rewritten) {
  const Instruments instruments{{}, nullptr, std::make_shared<ResourceManager>()};
  Session session = instruments.make_session(*graph.module, options);
  if (!graph.inits.empty()) session.run({}, {}, graph.inits);
  if (rewritten) session = session.with_module(*rewritten);
  workbench::Behavior behavior;
  for (const GraphCase::Feeds& feeds : graph.runs) {
    auto& step = behavior.steps.emplace_back();
    step.label = fmt::format("run {}", behavior.steps.size() - 1);
    try {
      const std::vector<Tensor> results = session.run(graph.fetches, feeds, graph.targets);
      for (std::size_t i = 0; i < results.size(); ++i)
        step.values.emplace_back(graph.fetches[i], results[i]);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kInternal) throw;  // is never the graph's fault
      step.error = error;
      return behavior;  // which other effects took place before the failure is a race
    }
  }
  auto& state = behavior.steps.emplace_back();
  state.label = "the variables";
  for (const auto& [name, value] : instruments.resources->variable_values())
    state.values.emplace_back(name, value);
  return behavior;
}

std::string difference_between(const workbench::Behavior& wanted, const workbench::Behavior& got) {
  return workbench::difference_in_bits(wanted, got);
}

}  // namespace headrace

#include "passes/support/call_analysis.h"

#include <algorithm>
#include <ranges>

#include <headrace/analysis.h>
#include <headrace/variable_uses.h>

#include "graph/initial_values.h"

namespace headrace {
namespace {

/// Any other stateful op is taken to write.
bool only_reads_state(const Node& node) {
  return is_variable(node) || reads_variable(node) || node.op == "Snapshot";
}

}  // namespace

Effect Callees::effect_of(const Node& node) {
  if (is_call(node)) return summary_of(node).effect;
  if (!node.has(kStateful)) return Effect::kNone;
  return only_reads_state(node) ? Effect::kReads : Effect::kWrites;
}

const CalleeSummary& Callees::summarize(const Node& call, int depth) {
  const std::string& name = call.attr<FunctionRef>("f").name;
  // A call that comes back to this function finds this entry.
  const auto [entry, is_new] =
      summaries_.try_emplace(name, CalleeSummary{Effect::kWrites, 0, true});
  if (!is_new || depth == kMaxCallDepth) return entry->second;
  const Graph& body = module_.function(name).body;
  CalleeSummary summary{.size = static_cast<double>(body.size())};
  for (const Node* node : anchors_of(body)) {
    const CalleeSummary part =
        is_call(*node) ? summarize(*node, depth + 1) : CalleeSummary{effect_of(*node), 1};
    summary.effect = std::max(summary.effect, part.effect);
    summary.size += part.size - 1;
    summary.is_endless |= part.is_endless;
  }
  return entry->second = summary;
}

std::vector<CallSite> call_sites(const Graph& graph, Callees& callees) {
  std::vector<CallSite> sites(graph.id_limit());
  const std::vector<const Node*> nodes = graph.nodes();
  const auto writes = [&](const Node* node) { return callees.effect_of(*node) == Effect::kWrites; };
  for (const Node* node : nodes) {
    for (const Node* before : predecessors_of(graph, *node))
      sites[node->id].follows_write |= sites[before->id].follows_write || writes(before);
  }
  for (const Node* node : std::views::reverse(nodes)) {
    const bool is_output = node->has(kBoundary) && node->outputs.empty();
    const bool always_runs =
        is_output || (node->has(kStateful) && !node->has(kUnknownOp) && !is_call(*node));
    for (const Node* before : predecessors_of(graph, *node)) {
      sites[before->id].precedes_write |= sites[node->id].precedes_write || writes(node);
      sites[before->id].is_awaited |= sites[node->id].is_awaited || always_runs;
    }
  }
  return sites;
}

}  // namespace headrace

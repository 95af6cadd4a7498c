#include "formats/tf1_flow/control_flow.h"

#include <algorithm>

#include "formats/tf1_flow/flow_steps.h"

namespace headrace {
namespace {

/// A value that skips levels of nesting becomes an argument on each of them, and what several
/// loops share is copied, so a graph could grow to the square of its size. TensorFlow builds none
/// that does.
std::int64_t most_weight(const std::vector<LooseNode>& nodes, bool is_function) {
  constexpr std::int64_t kMostGrowth = 64;
  std::int64_t weight = is_function ? 0 : 1 << 20;
  for (const LooseNode& node : nodes) weight += kMostGrowth * (1 + std::ssize(node.inputs));
  return weight;
}

}  // namespace

Graph assemble_structured(Module& module, std::vector<LooseNode> nodes, bool is_function,
                          const std::set<std::string>& reserved_names) {
  const OpRegistry& ops = module.graph.ops();
  const auto is_flow = [](const LooseNode& node) { return flow::is_flow_op(node.spec.op); };
  if (std::ranges::none_of(nodes, is_flow)) return assemble(ops, std::move(nodes));
  flow::Library library{module, reserved_names, most_weight(nodes, is_function)};
  flow::FlowGraph graph(ops, std::move(nodes));
  flow::hoist_placeholders(graph);
  flow::reroute_refs(graph, ops);
  flow::structure_loops(graph, library, is_function);
  flow::structure_conds(graph, library, is_function);
  return assemble(ops, std::move(graph).to_nodes());
}

}  // namespace headrace

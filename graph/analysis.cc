#include <headrace/analysis.h>

#include "graph/storage/census.h"
#include "graph/storage/graph_editor.h"
#include "graph/storage/graph_impl.h"

namespace headrace {
namespace {

void collect_functions(const Attr& attr, std::vector<std::string>& names) {
  if (const auto* function = attr.get_if<FunctionRef>()) {
    names.push_back(function->name);
    for (const auto& entry : function->attrs) collect_functions(entry.second, names);
  } else if (const auto* list = attr.get_if<Attr::List>()) {
    for (const Attr& item : *list) collect_functions(item, names);
  }
}

}  // namespace

bool may_have_op(const Graph& graph, std::initializer_list<std::string_view> ops) {
  return Census::of(graph).may_have(ops);
}
bool has_op_that(const Graph& graph, const std::function<bool(const OpDef&)>& accepts) {
  return Census::of(graph).has_op_that(accepts);
}
bool has_trait(const Graph& graph, Trait trait) { return Census::of(graph).has_trait(trait); }
std::vector<const Node*> anchors_of(const Graph& graph) { return Census::of(graph).anchors(); }
std::vector<const Node*> callers_in(const Graph& graph) { return Census::of(graph).callers(); }
bool has_callers(const Graph& graph) { return Census::of(graph).has_callers(); }

std::vector<const Node*> control_inputs_by_id(const Graph& graph, const Node& node) {
  const auto& impl = GraphEditor::inside(graph);
  const int count = impl.states[node.id].control_count;
  if (count == 0) return {};
  std::vector<std::size_t> ids;
  ids.reserve(count);
  for (const auto edge : boost::make_iterator_range(in_edges(node.id, impl.topology))) {
    const EdgeInfo& info = impl.topology[edge];
    if (info.is_live && info.port == kControlPort) ids.push_back(source(edge, impl.topology));
  }
  if (!std::ranges::is_sorted(ids)) std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  std::vector<const Node*> controls(ids.size());
  std::ranges::transform(ids, controls.begin(), [&](std::size_t id) { return impl.nodes[id]; });
  return controls;
}

std::vector<const Node*> predecessors_of(const Graph& graph, const Node& node) {
  std::vector<const Node*> nodes = control_inputs_by_id(graph, node);
  nodes.reserve(nodes.size() + node.inputs.size());
  for (const Value& input : node.inputs) nodes.push_back(input.node);
  return nodes;
}

CallKind call_kind(const Node& node) {
  if (!node.has(kStateful) || node.has(kUnknownOp)) return CallKind::kNone;
  std::string_view op = node.op;
  for (const std::string_view prefix : {"Stateless", "Stateful"}) {
    if (op.starts_with(prefix)) op.remove_prefix(prefix.size());
  }
  if (op == "PartitionedCall") return CallKind::kCall;
  if (op == "If" || op == "Case") return CallKind::kConditional;
  return op == "While" ? CallKind::kLoop : CallKind::kNone;
}

std::vector<std::string> called_functions(const Node& node) {
  std::vector<std::string> names;
  for (const auto& entry : node.attrs) collect_functions(entry.second, names);
  return names;
}

std::set<std::string> for_each_called_graph(const Module& module, const Graph& graph,
                                            bool only_needed,
                                            const std::function<void(const Graph&)>& visit) {
  std::set<std::string> reached;
  std::vector<const Graph*> pending = {&graph};
  while (!pending.empty()) {
    const Graph& caller = *pending.back();
    pending.pop_back();
    visit(caller);
    std::vector<const Node*> calls = Census::of(caller).callers();
    if (only_needed && !calls.empty()) {
      const std::vector<bool> needed = needed_nodes(caller);
      std::erase_if(calls, [&](const Node* node) { return !needed[node->id]; });
    }
    for (const Node* node : calls) {
      std::vector<std::string> names = called_functions(*node);
      if (node->has(kUnknownOp)) {
        names.push_back(node->op);  // TensorFlow 1 calls a function by using it as an op
        std::erase_if(names, [&](const auto& name) { return !module.functions.contains(name); });
      }
      for (const std::string& name : names) {
        if (reached.insert(name).second) pending.push_back(&module.function(name).body);
      }
    }
  }
  return reached;
}

std::set<std::string> reachable_functions(const Module& module, const Graph& graph) {
  return for_each_called_graph(module, graph, false, [](const Graph& /*graph*/) {});
}

std::set<std::string> functions_reaching(const Module& module,
                                         const std::function<bool(const Graph&)>& accepts) {
  std::vector<std::string> pending;
  std::multimap<std::string, std::string_view> callers;  // by callee
  for (const auto& [name, function] : module.functions) {
    if (accepts(function.body)) pending.push_back(name);
    for (const Node* node : Census::of(function.body).callers()) {
      for (const std::string& callee : called_functions(*node)) callers.emplace(callee, name);
    }
  }
  std::set<std::string> reaching;
  while (!pending.empty()) {
    const auto [name, is_new] = reaching.insert(std::move(pending.back()));
    pending.pop_back();
    if (!is_new) continue;
    for (const auto& call : boost::make_iterator_range(callers.equal_range(*name)))
      pending.emplace_back(call.second);
  }
  return reaching;
}

std::vector<bool> needed_nodes(const Graph& graph) {
  std::vector<const Node*> roots = Census::of(graph).anchors();
  std::erase_if(roots, [](const Node* node) {
    const bool is_output = node->has(kBoundary) && node->outputs.empty();
    return !is_output && (!node->has(kStateful) || node->has(kUnknownOp));
  });
  return graph.reachable_from(roots);
}

bool has_loose_end(const Graph& graph) {
  const auto& impl = GraphEditor::inside(graph);
  return std::ranges::any_of(impl.order(), [&](int id) {
    return impl.states[id].use_count == 0 && !impl.nodes[id]->has(kBoundary);
  });
}

std::vector<const Node*> sinks(const Graph& graph) {
  std::vector<const Node*> nodes = graph.nodes();
  std::erase_if(nodes, [&](const Node* node) {
    return graph.use_count(*node) > 0 || node->op == "Placeholder";
  });
  return nodes;
}

}  // namespace headrace

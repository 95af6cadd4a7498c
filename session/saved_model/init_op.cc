#include "session/saved_model/init_op.h"

#include <algorithm>
#include <set>
#include <utility>

#include <headrace/analysis.h>
#include <headrace/variable_uses.h>

#include "core/fail.h"
#include "formats/graph_edits.h"
#include "graph/initial_values.h"
#include "graph/resource_names.h"
#include "ops/text/tables.h"
#include "session/binding.h"
#include "session/instruments.h"

namespace headrace {
namespace {

/// An init op is usually a group of initializers, which can run without each other.
std::vector<std::string> initializers_in(const Graph& graph, const std::string& init_op) {
  std::vector<std::string> names;
  std::vector<const Node*> pending = {&graph.node(parse_tensor_name(init_op).node)};
  std::set<const Node*> seen;
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    if (!seen.insert(node).second) continue;
    if (node->op == "NoOp") {
      std::ranges::copy(graph.control_inputs(*node), std::back_inserter(pending));
    } else {
      names.push_back(node->name);
    }
  }
  return names;
}

/// Every op that reads a file is unbounded too, as the file may be a pipe. A table belongs to a
/// session, so filling it now would be of no use.
bool must_wait_for_a_session(Module& part) {
  return std::ranges::any_of(graphs_in(part), [](const Graph* graph) {
    return std::ranges::any_of(graph->nodes(), [](const Node* node) {
      return node->has(kUnbounded) || is_named_table(*node);
    });
  });
}

/// What a run that is put off may set, by key.
struct DeferredState {
  std::set<std::string> variables;
  std::set<std::string> tables;

  bool is_declared_by(const Node& node) const {
    return is_named_table(node) ? tables.contains(table_key(node))
                                : is_variable(node) && variables.contains(variable_key(node));
  }
};

std::set<std::string> tables_in(Module part) {
  std::set<std::string> keys;
  for (const Graph* graph : graphs_in(part)) {
    for (const Node* node : graph->nodes()) {
      if (is_named_table(*node)) keys.insert(table_key(*node));
    }
  }
  return keys;
}

/// Runs the initializers, with the assets' paths in place of the feeds, and returns an empty
/// dataset.
Function initializing_factory(const Binding& initializers,
                              const std::map<std::string, Tensor>& assets) {
  std::map<const Node*, Tensor> paths;
  for (const auto& asset : assets) paths.emplace(initializers.feeds[paths.size()], asset.second);
  Graph body(initializers.module.graph.ops());
  copy_edited(initializers.module.graph, body, [&](const Node& node, NodeSpec& spec) {
    if (paths.contains(&node)) spec = {"Const", {}, {{"value", paths.at(&node)}}, node.name};
    if (!node.attrs.contains("shared_name")) return;
    // Only variables and tables are the main graph's too, as is the run that restores those tables.
    if (is_anonymous_resource(node) && !is_named_table(node)) return;
    const bool is_shared =
        is_variable(node) || is_named_table(node) || node.attrs.contains(kRunsOnceAttr);
    const std::string& name = resource_name(node);
    spec.attrs.insert_or_assign("shared_name", is_shared ? name : "init_op/" + name);
  });
  return as_factory(std::move(body));
}

void run_before_use(Module& module, const std::string& name, Function factory,
                    const DeferredState& state) {
  const std::set<std::string> with_tables = functions_reaching(module, [&](const Graph& body) {
    return std::ranges::any_of(body.nodes(), [&](const Node* node) {
      return is_named_table(*node) && state.is_declared_by(*node);
    });
  });
  const auto has_table = [&](const std::string& function) {
    return with_tables.contains(function);
  };
  Graph graph(module.graph.ops());
  NodeSpec runner = running_once(module.add_function(name, std::move(factory)));
  runner.name = module.graph.unique_name("run_" + name);
  const Node* once = &graph.add(std::move(runner));
  copy_edited(module.graph, graph, [&](const Node& node, NodeSpec& spec) {
    const bool calls_for_table = !node.attrs.contains(kRunsOnceAttr) &&
                                 std::ranges::any_of(called_functions(node), has_table);
    if (state.is_declared_by(node) || calls_for_table) spec.control_inputs.push_back(once);
  });
  module.graph = std::move(graph);
}

/// If so they must run together, or that effect would happen twice.
bool share_an_effect(const Module& module, const Signature& a, const Signature& b) {
  const Binding first = bind_signature(module, a);
  const Binding second = bind_signature(module, b);
  return std::ranges::any_of(anchors_of(first.module.graph), [&](const Node* node) {
    return node->has(kStateful) && !is_variable(*node) && second.module.graph.find(node->name);
  });
}

void defer_initializers(RestoredModel& restored, const Binding& initializers) {
  InitialValues lost;
  Module& module = restored.model.module;
  const std::set<std::string> keys = variables_set_by(initializers.module);
  for (const auto& entry : module.functions) {
    for (const Node* node : entry.second.body.nodes()) {
      if (!is_variable(*node) || !keys.contains(variable_key(*node))) continue;
      lost.emplace(
          variable_key(*node),
          "a function declares it, and the init op that sets it has tables, reads files or "
          "may never end, so does not run on loading");
    }
  }
  set_initial_values(module, lost);
  const DeferredState state{keys, tables_in(initializers.module)};
  if (!state.variables.empty() || !state.tables.empty())
    run_before_use(module, "init_op", initializing_factory(initializers, restored.assets), state);
}

}  // namespace

std::set<std::string> variables_set_by(Module part) {
  for (Graph* graph : graphs_in(part)) make_reads_explicit(*graph);
  VariableUses uses(part);
  std::set<std::string> keys;
  for (const Graph* graph : graphs_in(part)) {
    for (const Node* node : graph->nodes()) {
      if (is_variable(*node) && !uses.follow(*graph, node->output()).obstacle.empty())
        keys.insert(variable_key(*node));
    }
  }
  return keys;
}

void apply_table_imports(RestoredModel& restored) {
  Module& module = restored.model.module;
  const Binding imports = bind_signature(module, {.targets = {restored.table_imports}});
  if (const DeferredState state{{}, tables_in(imports.module)}; !state.tables.empty())
    run_before_use(module, "table_imports", initializing_factory(imports, {}), state);
}

void apply_init_op(RestoredModel& restored) {
  Module& module = restored.model.module;
  const std::vector<std::string> initializers = initializers_in(module.graph, restored.init_op);
  if (initializers.empty()) return;
  const Instruments instruments{{}, nullptr, std::make_shared<ResourceManager>()};
  const Session session = instruments.make_session(module, {.passes = "none"});
  Signature now;
  for (const auto& asset : restored.assets) now.feeds.push_back(asset.first);
  Signature later = now;
  InitialValues values;
  for (const std::string& name : initializers) {
    const Signature initializer{now.feeds, {}, {name}};
    Module part = bind_signature(module, initializer).module;
    try {
      session.prepare(initializer);
      (must_wait_for_a_session(part) ? later : now).targets.push_back(name);
    } catch (const Error& error) {
      const std::string why = fmt::format("the init op that sets it cannot run: {}", error.what());
      for (const std::string& key : variables_set_by(part)) values.insert_or_assign(key, why);
    }
  }
  if (!later.targets.empty() && share_an_effect(module, now, later))
    std::ranges::move(std::exchange(now.targets, {}), std::back_inserter(later.targets));
  if (!now.targets.empty()) session.run({}, restored.assets, now.targets);
  for (const auto& [key, value] : instruments.resources->variable_values())
    values.emplace(key, value);
  set_initial_values(module, values);
  if (!later.targets.empty()) defer_initializers(restored, bind_signature(module, later));
}

}  // namespace headrace

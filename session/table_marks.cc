#include "session/table_marks.h"

#include <headrace/analysis.h>
#include <headrace/stages.h>
#include <headrace/variable_uses.h>

#include "graph/storage/graph_editor.h"
#include "ops/text/tables.h"

namespace headrace {
namespace {

/// Follows handles back to their tables.
class FixedTables {
 public:
  explicit FixedTables(const Module& module) : module_(module) {
    add_callers(module.graph);
    for (const auto& entry : module.functions) add_callers(entry.second.body);
  }

  /// TensorFlow serializes a captured table as an Identity that waits for its initializer.
  bool is_fixed(const Graph& graph, Value handle) {
    std::vector<const Node*> waits;
    for (; handle.node->op == "Identity"; handle = handle.node->inputs[0])
      std::ranges::copy(control_inputs_by_id(graph, *handle.node), std::back_inserter(waits));
    if (handle.node->op == "_Arg") return is_fixed_argument(graph, *handle.node);
    if (!is_immutable_table(*handle.node)) return false;
    for (std::set<const Node*> seen; !waits.empty();) {
      const Node& wait = *waits.back();
      waits.pop_back();
      if (fills_table(wait) && wait.inputs[0] == handle) return true;
      if (seen.insert(&wait).second)
        std::ranges::copy(control_inputs_by_id(graph, wait), std::back_inserter(waits));
    }
    return false;
  }

 private:
  struct Caller {
    const Graph* graph;
    const Node* node;
  };

  void add_callers(const Graph& graph) {
    for (const Node* node : callers_in(graph)) {
      for (const std::string& name : called_functions(*node))
        callers_[&module_.function(name).body].push_back({&graph, node});
    }
  }

  bool is_fixed_argument(const Graph& body, const Node& argument) {
    // A call that comes back here before the answer is in finds false.
    const auto [known, is_new] = arguments_.try_emplace(&argument, false);
    const auto callers = callers_.find(&body);
    if (!is_new || callers == callers_.end() || depth_ == kMaxCallDepth) return known->second;
    ++depth_;
    known->second = std::ranges::all_of(callers->second, [&](const Caller& caller) {
      const std::optional<Value> given = value_given(*caller.node, body, argument);
      return given && is_fixed(*caller.graph, *given);
    });
    --depth_;
    return known->second;
  }

  /// What the argument is in each call, if that is one of the caller's inputs.
  std::optional<Value> value_given(const Node& caller, const Graph& body,
                                   const Node& argument) const {
    const std::vector<const Node*> parameters = body.arguments();
    const std::int64_t index = std::ranges::find(parameters, &argument) - parameters.begin();
    std::vector<Value> last_arguments;
    if (const std::optional<StageCall> stage = stage_call(caller)) {
      if (&module_.function(stage->function.name).body == &body) last_arguments = stage->captures;
    } else if (const Invocation call(caller); !call.functions.empty()) {
      if (!call.loop_body.empty() && !passes_on(call.loop_body, index)) return std::nullopt;
      last_arguments.assign(caller.inputs.begin() + call.first_input, caller.inputs.end());
    }
    const std::int64_t place = index - std::ssize(parameters) + std::ssize(last_arguments);
    return place < 0 ? std::nullopt : std::optional(last_arguments[place]);
  }

  bool passes_on(const std::string& loop_body, std::int64_t index) const {
    const Graph& body = module_.function(loop_body).body;
    if (index >= std::ssize(body.results()) || index >= std::ssize(body.arguments())) return false;
    const Node* source = body.results()[index]->inputs[0].node;
    while (source->op == "Identity") source = source->inputs[0].node;
    return source == body.arguments()[index];
  }

  const Module& module_;
  std::map<const Graph*, std::vector<Caller>> callers_;
  std::map<const Node*, bool> arguments_;
  int depth_ = 0;
};

/// A copy, since the mark sharpens the shapes of a lookup and of all that follows it.
Graph with_marked_reads(const Graph& body, const std::set<const Node*>& reads) {
  Graph marked(body.ops());
  std::vector<const Node*> copies(body.id_limit());
  for (const Node* node : body.nodes()) {
    NodeSpec spec = body.spec_of(*node, copies);
    if (reads.contains(node)) spec.attrs.emplace(kFixedTableAttr, true);
    copies[node->id] = &marked.add(std::move(spec));
  }
  return marked;
}

void name_private_table(const std::string& function, Graph& body, const Node& table) {
  if (table.attr<std::string>("shared_name").empty() && !table.attr<bool>("use_node_name_sharing"))
    GraphEditor(body).annotate(table, "shared_name", function + "/" + table.name);
}

}  // namespace

void mark_tables(Module& module) {
  std::optional<FixedTables> tables;
  std::map<std::string, std::set<const Node*>> fixed_reads;
  for (auto& [name, function] : module.functions) {
    for (const Node* node : anchors_of(function.body)) {
      if (is_named_table(*node)) name_private_table(name, function.body, *node);
      if (!reads_table(*node) || reads_fixed_table(*node)) continue;
      if (!tables) tables.emplace(module);
      if (tables->is_fixed(function.body, node->inputs[0])) fixed_reads[name].insert(node);
    }
  }
  for (const auto& entry : fixed_reads) {
    Graph& body = module.functions.at(entry.first).body;
    // A fault that the sharper shapes bring to light belongs to a run that calls the function.
    succeeds([&] { body = with_marked_reads(body, entry.second); });
  }
}

}  // namespace headrace

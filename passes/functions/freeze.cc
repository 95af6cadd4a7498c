#include "passes/functions/freeze.h"

#include <algorithm>

#include <headrace/analysis.h>
#include <headrace/variable_uses.h>
#include <headrace/variables.h>

#include "passes/builtin_passes.h"
#include "passes/support/op_details.h"

namespace headrace {
namespace {

constexpr const char* kNoRestoredValue = "it has no restored value";

using FrozenKeys = std::set<std::string>;
using FrozenArguments = std::map<int, const Node*>;  // the variables, by position

/// Takes the items at `positions` out of each of these list attributes that is there.
template <class Positions>
void drop_list_items(Attrs& attrs, std::initializer_list<const char*> names,
                     const Positions& positions) {
  for (const char* name : names) {
    const auto found = attrs.find(name);
    const Attr::List* items = found == attrs.end() ? nullptr : found->second.get_if<Attr::List>();
    if (!items) continue;
    Attr::List kept;
    for (int i = 0; i < std::ssize(*items); ++i) {
      if (!positions.contains(i)) kept.push_back((*items)[i]);
    }
    found->second = kept;
  }
}

/// A copy in which these variables stand for their parameters, and these results are only awaited.
Function with_variables_inside(const Function& function, const FrozenArguments& variables,
                               const FrozenArguments& dropped_results) {
  const Graph& body = function.body;
  Function copy{Graph(body.ops()), function.attrs};
  drop_list_items(copy.attrs, {"_input_shapes"}, variables);
  forget_gradient(copy);
  std::vector<const Node*> copies(body.id_limit());
  for (const Node* node : body.nodes()) {
    NodeSpec spec = body.spec_of(*node, copies);
    if (node->op == "_Arg" || node->op == "_Retval") {
      const FrozenArguments& dropped = node->op == "_Arg" ? variables : dropped_results;
      const auto index = static_cast<int>(node->attr<std::int64_t>("index"));
      if (!dropped.contains(index)) {
        spec.attrs.insert_or_assign(
            "index", index - std::distance(dropped.begin(), dropped.lower_bound(index)));
      } else if (node->op == "_Arg") {
        const Node& variable = *variables.at(index);
        spec = {variable.op, {}, variable.attrs, node->name};
        if (variable.attr<std::string>("shared_name").empty())
          spec.attrs.insert_or_assign("shared_name", variable.name);
      } else {
        spec.control_inputs.push_back(spec.inputs[0].node);
        spec = {"_Target", {}, {}, node->name, spec.control_inputs};
      }
    }
    std::erase_if(spec.control_inputs, [&](const Node* control) {
      return initial_value(*control) && copy.body.control_inputs(*control).empty();
    });
    if (spec.op != "_Target" || !spec.control_inputs.empty())
      copies[node->id] = &copy.body.add(std::move(spec));
  }
  return copy;
}

/// Other callers may give a function other variables, so each call gets a copy without the
/// frozen ones among its parameters.
class Freezer {
 public:
  Freezer(Rewriter& outermost, FrozenKeys keys)
      : outermost_(outermost), uses_(outermost.module()), keys_(std::move(keys)) {}

  /// One sweep misses what lies behind a handle that it has itself handed on.
  void freeze(Rewriter& rewriter) {
    for (int count = -1; count != rewriter.rewrite_count();) {
      count = rewriter.rewrite_count();
      sweep(rewriter);
    }
  }

 private:
  void sweep(Rewriter& rewriter) {
    rewriter.for_each_node([&](const Node& node) {
      if (is_frozen(node)) rewriter.erase_if_dead(node);
      if (std::ranges::none_of(node.inputs, [&](const Value& x) { return is_frozen(*x.node); }))
        return;
      if (!Invocation(node).functions.empty()) return freeze_arguments(rewriter, node);
      // The Rewriter wants a stateful node for a stateful one, and drops this again as unused.
      rewriter.add("Snapshot", {rewriter.constant(Tensor::scalar(0))});
      if (!reads_variable(node)) {
        rewriter.replace(node, node.inputs[0]);  // it hands the handle on
      } else if (const Value read = constant_read(rewriter, node); read.node) {
        rewriter.replace(node, read);
      }
    });
  }

  bool is_frozen(const Node& node) const {
    return initial_value(node) && keys_.contains(variable_key(node));
  }

  static Value constant_read(Rewriter& rewriter, const Node& read) {
    const Tensor& value = *initial_value(*read.inputs[0].node);
    const DType dtype = read.outputs[0].dtype;
    if (read.op.ends_with("InitializedOp") || read.op == "IsVariableInitialized")
      return rewriter.constant(Tensor::scalar(true));
    if (read.op == "VariableShape") {
      const std::vector<std::int64_t> sizes(value.shape().begin(), value.shape().end());
      return rewriter.constant(cast(Tensor::of(sizes), dtype));
    }
    if (dtype != value.dtype()) {
      rewriter.decline(read, "it reads another dtype than the variable has");
      return {};
    }
    const Value constant = rewriter.constant(value);
    if (read.op == "ResourceGatherNd") return rewriter.add("GatherNd", {constant, read.inputs[1]});
    if (read.op != "ResourceGather") return constant;
    const std::int64_t batch_dims = read.attr<std::int64_t>("batch_dims");
    return rewriter.add("GatherV2",
                        {constant, read.inputs[1], rewriter.constant(Tensor::scalar(batch_dims))},
                        {{"batch_dims", batch_dims}});
  }

  void freeze_arguments(Rewriter& rewriter, const Node& node) {
    // Each order of the variables asks for another copy, so a limit on growth must reach in here.
    if (depth_ == kMaxCallDepth || !outermost_.may_rewrite(node)) return;
    const Invocation invocation(node);
    NodeSpec spec{node.op, {}, node.attrs, {}, {}, node.device};
    FrozenArguments arguments;
    FrozenArguments outputs;
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      const Node* input = node.inputs[i].node;
      if (!is_frozen(*input)) {
        spec.inputs.push_back(node.inputs[i]);
        continue;
      }
      arguments[i - invocation.first_input] = input;
      for (const int output : uses_.follow_into(node, i).returned) outputs[output] = input;
    }
    drop_list_items(spec.attrs, {"Tin", "T"}, arguments);
    drop_list_items(spec.attrs, {"Tout", "output_shapes", kResultShapesAttr}, outputs);
    for (auto& [name, attr] : spec.attrs)
      attr = with_copies(attr, arguments, name == "cond" ? FrozenArguments() : outputs);

    const Node& narrower = rewriter.add(std::move(spec));
    std::vector<Value> values;
    values.reserve(node.outputs.size());
    int next = 0;
    for (int port = 0; port < std::ssize(node.outputs); ++port)
      values.push_back(outputs.contains(port) ? outputs[port]->output() : narrower.output(next++));
    if (outputs.empty()) {
      rewriter.replace(node, narrower);
      return;
    }
    // With no output of its own left, it must still run.
    if (narrower.outputs.empty())
      values[0] = rewriter.add({"Identity", {values[0]}, {}, {}, {&narrower}}).output();
    rewriter.replace(node, values);
  }

  Attr with_copies(const Attr& attr, const FrozenArguments& arguments,
                   const FrozenArguments& dropped_results) {
    if (const auto* function = attr.get_if<FunctionRef>())
      return FunctionRef{frozen_copy(function->name, arguments, dropped_results), function->attrs};
    if (!attr.get_if<Attr::List>()) return attr;
    Attr::List items = *attr.get_if<Attr::List>();
    for (Attr& item : items) item = with_copies(item, arguments, dropped_results);
    return items;
  }

  const std::string& frozen_copy(const std::string& name, const FrozenArguments& arguments,
                                 const FrozenArguments& dropped_results) {
    std::map<int, std::string> keys;
    for (const auto& [index, variable] : arguments) keys[index] = variable_key(*variable);
    std::string& copy_name = copies_[{name, keys}];
    if (!copy_name.empty()) return copy_name;
    const Module& module = outermost_.module();
    Function copy = with_variables_inside(module.function(name), arguments, dropped_results);
    Module unused(module.graph.ops());  // functions are added through the outermost Rewriter
    Rewriter rewriter(unused, copy.body);
    ++depth_;
    freeze(rewriter);
    --depth_;
    rewriter.finish();
    copy_name = outermost_.add_function(name + "_frozen", std::move(copy)).name;
    return copy_name;
  }

  Rewriter& outermost_;
  VariableUses uses_;
  const FrozenKeys keys_;
  int depth_ = 0;  // of the copy that is being frozen
  std::map<std::pair<std::string, std::map<int, std::string>>, std::string> copies_;
};

void freeze_variables(Rewriter& rewriter, const PassContext& /*context*/) {
  std::vector<const Node*> variables = anchors_of(rewriter.graph());
  std::erase_if(variables, [](const Node* node) { return !is_variable(*node); });
  if (std::ranges::none_of(variables, [](const Node* node) { return initial_value(*node); })) {
    for (const Node* variable : variables) rewriter.decline(*variable, kNoRestoredValue);
    return;
  }
  const auto obstacles = obstacles_to_freezing(rewriter.module());
  FrozenKeys keys;
  for (const Node* variable : variables) {
    const auto obstacle = obstacles.find(variable_key(*variable));
    if (obstacle == obstacles.end()) {
      keys.insert(variable_key(*variable));
    } else {
      rewriter.decline(*variable, obstacle->second);
    }
  }
  Freezer(rewriter, std::move(keys)).freeze(rewriter);
  if (rewriter.rewrite_count() > 0) rewriter.erase_unused_functions();
}

}  // namespace

std::map<std::string, std::string> obstacles_to_freezing(const Module& module) {
  std::map<std::string, std::string> obstacles;
  std::map<std::string, const Tensor*> values;
  VariableUses uses(module);
  const auto search = [&](const Graph& graph) {
    for (const Node* node : anchors_of(graph)) {
      if (!is_variable(*node)) continue;
      const std::string key = variable_key(*node);
      const Tensor* value = initial_value(*node);
      const VariableUses::Verdict verdict = uses.follow(graph, node->output());
      if (!verdict.obstacle.empty()) obstacles.emplace(key, verdict.obstacle);
      if (!verdict.returned.empty()) obstacles.emplace(key, "its handle is a result of the graph");
      if (value && node->attrs.contains(kChangedElsewhereAttr))
        obstacles.emplace(key, "another run of the session may change it");
      if (!value) {
        obstacles.emplace(key, kNoRestoredValue);
      } else if (const auto [first, is_new] = values.emplace(key, value);
                 !is_new && *first->second != *value) {
        obstacles.emplace(key, "its nodes have different restored values");
      }
    }
  };
  search(module.graph);
  for (const auto& entry : module.functions) search(entry.second.body);
  return obstacles;
}

Pass freeze_pass() {
  Pass pass{
      .name = "freeze",
      .summary = "Turns the variables that have a restored value and are only read into constants.",
      .run = freeze_variables};
  pass.growth = Growth::kCopiesFunctions;
  return pass;
}

}  // namespace headrace

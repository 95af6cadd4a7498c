#include <algorithm>
#include <ranges>
#include <set>

#include <fmt/format.h>

#include <headrace/analysis.h>
#include <headrace/inlining.h>

#include "passes/support/call_analysis.h"

// A call starts after all its inputs, and whatever follows it starts after the whole body. Control
// edges keep both promises wherever an effect or an error could tell, and nowhere else, since they
// stand in the way of other passes.
namespace headrace {
namespace {

using NodeList = std::vector<const Node*>;

// A node with more stands for itself, since a function may be copied any number of times.
constexpr std::size_t kMostCopiedOrigins = 16;

/// Whether waiting for this node would change nothing: an input, a constant or a handle.
bool is_always_ready(const Graph& graph, const Node& node) {
  const bool is_given = node.op == "Const" || node.has(kBoundary) || node.op == "VarHandleOp";
  return is_given && node.inputs.empty() && control_inputs_by_id(graph, node).empty();
}

/// One copy of a function's body, in the place of one call.
class InlinedBody {
 public:
  InlinedBody(Rewriter& rewriter, Callees& callees, const Node& call, CallSite site)
      : rewriter_(rewriter),
        callees_(callees),
        call_(call),
        site_(site),
        body_(rewriter.module().function(call.attr<FunctionRef>("f").name).body),
        copies_(body_.id_limit()),
        arguments_(body_.id_limit()) {}

  /// Throws if a node is invalid for the shapes that the call gives it.
  void copy() {
    bind_arguments();
    const std::vector<bool> needed = needed_nodes(body_);
    std::vector<bool> has_started(body_.id_limit());  // known to come after the start of the call
    for (const Node* node : body_.nodes()) {
      if (!needed[node->id] || node->op == "_Arg") continue;
      NodeSpec spec = spec_for(*node);
      if (node->op == "_Retval" || node->op == "_Target") {
        awaited_.insert(spec.control_inputs.begin(), spec.control_inputs.end());
        continue;
      }
      const Effect effect = callees_.effect_of(*node);
      const bool is_late =
          std::ranges::any_of(predecessors_of(body_, *node),
                              [&](const Node* before) { return has_started[before->id]; });
      const bool must_wait = effect != Effect::kNone || (site_.follows_write && node->may_fail());
      if (must_wait && !is_late) wait_for_start(spec);
      has_started[node->id] = must_wait || is_late;
      add_in_order(*node, std::move(spec), effect);
    }
    for (const Node* result : body_.results()) results_.push_back(copy_of(result->inputs[0]));
  }

  void replace_call() {
    const NodeList ends = loose_ends();
    const auto always_runs = [&](const Node* end) { return end->has(kStateful) && !is_call(*end); };
    if (!site_.is_awaited && !std::ranges::all_of(ends, always_runs))
      return rewriter_.decline(call_, "nothing waits for it, so its errors would be lost");
    if (results_.empty()) {
      rewriter_.replace(call_, rewriter_.add({"NoOp", {}, {}, name_for("end"), ends}));
      return;
    }
    const NodeList waits = results_.size() > 1 ? joined(ends, "end") : ends;
    for (Value& result : results_) {
      if (waits.empty()) break;
      result = rewriter_.add({"Identity", {result}, {}, name_for("result"), waits}).output();
    }
    rewriter_.replace(call_, results_);
  }

 private:
  std::string name_for(std::string_view part) const {
    return fmt::format("{}/{}", call_.name, part);
  }

  Value copy_of(const Value& value) const {
    return value.node->op == "_Arg" ? arguments_[value.node->id]
                                    : Value{copies_[value.node->id], value.port};
  }

  /// One node in the place of several, so that m nodes wait for n with m + n edges.
  NodeList joined(NodeList nodes, std::string_view name) {
    if (nodes.size() < 2) return nodes;
    return {&rewriter_.add({"NoOp", {}, {}, name_for(name), std::move(nodes)})};
  }

  void bind_arguments() {
    const Graph& graph = rewriter_.graph();
    inputs_ = graph.control_inputs(call_);
    awaited_.insert(inputs_.begin(), inputs_.end());
    const NodeList parameters = body_.arguments();
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      Value argument = call_.inputs[i];
      const Shape& declared = parameters[i]->outputs[0].shape;
      if (argument.shape().merged_with(declared) != argument.shape()) {
        argument = rewriter_
                       .add({"EnsureShape",
                             {argument},
                             {{"shape", declared}},
                             name_for(parameters[i]->name),
                             graph.control_inputs(call_)})
                       .output();
      }
      arguments_[parameters[i]->id] = argument;
      copies_[parameters[i]->id] = argument.node;
      if (!is_always_ready(graph, *argument.node)) inputs_.push_back(argument.node);
    }
    std::ranges::sort(inputs_, {}, &Node::id);
    inputs_.erase(std::unique(inputs_.begin(), inputs_.end()), inputs_.end());
  }

  NodeSpec spec_for(const Node& node) const {
    NodeSpec spec = body_.spec_of(node, copies_);
    for (std::size_t i = 0; i < node.inputs.size(); ++i) spec.inputs[i] = copy_of(node.inputs[i]);
    spec.name = name_for(node.name);
    if (spec.origins.empty() || spec.origins.size() > kMostCopiedOrigins)
      spec.origins = {spec.name};
    if (spec.device.empty()) spec.device = call_.device;
    // Without a shared name, a resource goes by the name of its node, which is about to change.
    if (node.def->defaults.contains("shared_name") && node.attr<std::string>("shared_name").empty())
      spec.attrs.at("shared_name") = node.name;
    return spec;
  }

  void wait_for_start(NodeSpec& spec) {
    const auto is_read = [&](const Node* input) {
      return std::ranges::count(spec.inputs, input, &Value::node) > 0;
    };
    if (std::ranges::all_of(inputs_, is_read)) return;
    if (!start_) start_ = joined(inputs_, "start")[0];
    spec.control_inputs.push_back(start_);
  }

  /// A function runs its nodes one after another, so its writes keep their place among its effects.
  void add_in_order(const Node& node, NodeSpec spec, Effect effect) {
    NodeList& waits = spec.control_inputs;
    if (effect != Effect::kNone && last_write_) waits.push_back(last_write_);
    if (effect == Effect::kWrites) waits.insert(waits.end(), reads_.begin(), reads_.end());
    const Node* added = copies_[node.id] = &rewriter_.add(std::move(spec));
    added_.push_back(added);
    if (effect == Effect::kReads) reads_.push_back(added);
    if (effect == Effect::kWrites) {
      last_write_ = added;
      reads_.clear();
    }
  }

  /// The results that some node reads.
  std::set<const Node*> used_results() const {
    std::set<const Node*> used;
    for (const Use& use : rewriter_.graph().uses(call_)) {
      if (use.port != kControlPort && site_.is_awaited) used.insert(results_[use.port].node);
    }
    return used;
  }

  /// The fewest nodes that the call's consumers must wait for besides the results that they read.
  NodeList loose_ends() {
    const Graph& graph = rewriter_.graph();
    std::set<const Node*> will_run = used_results();
    // One result may fail while another is put to use, unless that use could leave a trace. A
    // predicate may not even ask for its later results.
    const bool running_is_enough = !site_.precedes_write && &graph == &rewriter_.module().graph;
    std::set<const Node*> is_waited_for = will_run.size() == 1 ? will_run : std::set<const Node*>();
    NodeList ends;
    const auto visit = [&](const Node* node, bool may_fail) {
      const bool matters = awaited_.contains(node) || callees_.effect_of(*node) != Effect::kNone ||
                           (may_fail && !(running_is_enough && will_run.contains(node)));
      if (matters && is_waited_for.insert(node).second) ends.push_back(node);
      for (const Node* before : predecessors_of(graph, *node)) {
        if (is_waited_for.contains(node)) is_waited_for.insert(before);
        if (will_run.contains(node)) will_run.insert(before);
      }
    };
    for (const Node* node : std::views::reverse(added_)) visit(node, node->may_fail());
    if (start_ && inputs_.size() > 1) visit(start_, false);
    // An input may itself come after an effect.
    if (site_.follows_write || site_.precedes_write)
      awaited_.insert(inputs_.begin(), inputs_.end());
    for (const Node* input : inputs_) visit(input, true);
    for (const Node* node : awaited_) {
      if (!is_waited_for.contains(node) && !is_always_ready(graph, *node)) ends.push_back(node);
    }
    std::ranges::sort(ends, {}, &Node::id);
    return ends;
  }

  Rewriter& rewriter_;
  Callees& callees_;
  const Node& call_;
  CallSite site_;
  const Graph& body_;
  NodeList copies_;               // by id in the body
  std::vector<Value> arguments_;  // likewise
  NodeList inputs_;               // what the call waits for
  const Node* start_ = nullptr;   // stands for all of `inputs_`
  NodeList added_;
  std::set<const Node*> awaited_;  // control inputs of the call, its results and its targets
  const Node* last_write_ = nullptr;
  NodeList reads_;  // since `last_write_`
  std::vector<Value> results_;
};

bool is_marked_noinline(const Attrs& attrs) {
  const auto mark = attrs.find("_noinline");
  return mark != attrs.end() && mark->second == Attr(true);
}

bool fits_signature(const Node& call, const Graph& body) {
  const auto takes = [](const Value& input, const Node* parameter) {
    return !input.type().is_ref && input.dtype() == parameter->outputs[0].dtype;
  };
  const auto gives = [](const Type& output, const Node* result) {
    return !result->inputs[0].type().is_ref && output.dtype == result->inputs[0].dtype();
  };
  return std::ranges::equal(call.inputs, body.arguments(), takes) &&
         std::ranges::equal(call.outputs, body.results(), gives);
}

/// Why the call must stay, or nothing if it need not.
std::string inlining_obstacle(const Rewriter& rewriter, const Node& call,
                              const CalleeSummary& callee, std::int64_t max_nodes) {
  const Function& function = rewriter.module().function(call.attr<FunctionRef>("f").name);
  if (is_marked_noinline(call.attrs) || is_marked_noinline(function.attrs))
    return "it is marked _noinline";
  if (callee.is_endless) return "its function is recursive, or nests calls too deeply";
  if (rewriter.graph().size() + callee.size > static_cast<double>(max_nodes))
    return "the graph would grow past max_nodes";
  if (!fits_signature(call, function.body)) return "it does not fit its function's signature";
  if (std::ranges::any_of(call.inputs, [](const Value& in) { return in.node->has(kUnknownOp); }))
    return "it is next to an unknown op";
  if (!may_have_op(function.body, {"Placeholder"})) return "";
  const std::vector<bool> needed = needed_nodes(function.body);
  for (const Node* node : function.body.nodes()) {
    if (needed[node->id] && (node->has(kUnknownOp) || node->op == "Placeholder"))
      return fmt::format("its function needs {}, which cannot run there", node->describe());
  }
  return "";
}

void try_to_inline(Rewriter& rewriter, Callees& callees, const Node& call, CallSite site,
                   std::int64_t max_nodes) {
  if (!rewriter.may_rewrite(call)) return;
  const std::string obstacle =
      inlining_obstacle(rewriter, call, callees.summary_of(call), max_nodes);
  if (!obstacle.empty()) return rewriter.decline(call, obstacle);
  InlinedBody body(rewriter, callees, call, site);
  try {
    body.copy();
  } catch (const Error& error) {
    // The error belongs to the run.
    return rewriter.decline(call, fmt::format("its body fails on these inputs: {}", error.what()));
  }
  body.replace_call();
}

}  // namespace

bool inline_call(Rewriter& rewriter, const Node& call, std::int64_t max_nodes) {
  if (!is_call(call)) return false;
  Callees callees(rewriter.module());
  const int rewrites = rewriter.rewrite_count();
  try_to_inline(rewriter, callees, call, call_sites(rewriter.graph(), callees).at(call.id),
                max_nodes);
  return rewriter.rewrite_count() > rewrites;
}

void inline_calls(Rewriter& rewriter, const std::function<bool(const Node&)>& is_wanted,
                  std::int64_t max_nodes) {
  if (!has_callers(rewriter.graph())) return;
  const Graph& graph = rewriter.graph();
  Callees callees(rewriter.module());
  // Each round takes one level of calls: those that the round before it added.
  for (int first_id = 0; first_id < graph.id_limit();) {
    const auto is_new_call = [&](const Node* node) {
      return node->id >= first_id && is_call(*node);
    };
    if (std::ranges::none_of(callers_in(graph), is_new_call)) break;
    const std::vector<CallSite> sites = call_sites(graph, callees);
    rewriter.for_each_node([&](const Node& node) {
      if (is_new_call(&node) && is_wanted(node))
        try_to_inline(rewriter, callees, node, sites[node.id], max_nodes);
    });
    first_id = static_cast<int>(sites.size());
  }
  // Otherwise this pass and the next would go on to work on each of them.
  if (rewriter.rewrite_count() > 0) rewriter.erase_unused_functions();
}

}  // namespace headrace

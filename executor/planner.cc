#include "executor/planner.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include <fmt/format.h>

#include <headrace/analysis.h>
#include <headrace/effects.h>

#include "core/fail.h"
#include "core/process/interruption.h"
#include "executor/frame.h"
#include "executor/trace.h"
#include "graph/stand_ins.h"
#include "graph/storage/census.h"
#include "graph/storage/prefetch.h"
#include "ops/fusion/fused_op.h"
#include "ops/runtime/random_streams.h"

namespace headrace {
namespace {

/// Inputs and outputs of the graph, which have slots but no kernel.
bool is_terminal(const Node& node) {
  return node.has(kBoundary) && (node.inputs.empty() || node.outputs.empty());
}

std::int64_t estimate_ns(const Node& node) {
  // Enough to be handed to another thread. The first run measures the truth.
  constexpr std::int64_t kUnknownNs = 25'000;
  constexpr double kOverheadNs = 20;
  constexpr double kNsPerElement = 0.1;
  constexpr double kMostNs = 1e12;
  if (node.inputs.empty() && !node.def->cost_rule) return kUnknownNs;
  double elements = 0;
  const auto count = [&](const Type& type) {
    const std::int64_t size = type.shape.num_elements();
    elements += static_cast<double>(std::max<std::int64_t>(size, 0));
    return size != kUnknownDim || type.is_ref;
  };
  if (!std::ranges::all_of(node.outputs, count) ||
      !std::ranges::all_of(node.inputs, count, &Value::type))
    return kUnknownNs;
  const double ns = node.def->cost_rule ? node.def->cost_rule(node) : kNsPerElement * elements;
  return static_cast<std::int64_t>(std::min(kOverheadNs + ns, kMostNs));
}

/// By node id, the first result that needs the node. Effects count toward result 0.
std::vector<int> first_needing_result(const Graph& graph, const std::vector<const Node*>& nodes) {
  const std::vector<const Node*> results = graph.results();
  std::vector<int> turn(graph.id_limit(), static_cast<int>(results.size()));
  for (int i = 0; i < std::ssize(results); ++i) turn[results[i]->id] = i;
  for (const Node* at : std::views::reverse(nodes)) {
    const Node& node = *at;
    if (node.has(kStateful) || node.op == "_Target") turn[node.id] = 0;
    const auto need = [&](const Node* other) {
      turn[other->id] = std::min(turn[other->id], turn[node.id]);
    };
    for (const Value& input : node.inputs) need(input.node);
    std::ranges::for_each(control_inputs_by_id(graph, node), need);
  }
  return turn;
}

/// By node id, 1 for what must wait for an unbounded node. The rest go first, so that their errors
/// are not held up by a pipeline that never yields.
std::vector<int> after_unbounded(const Graph& graph, const std::vector<const Node*>& nodes) {
  std::vector<int> turn(graph.id_limit());
  if (!Census::of(graph).has_trait(kUnbounded)) return turn;
  for (const Node* node : nodes) {
    if (!node->has(kUnbounded) && turn[node->id] == 0) continue;
    turn[node->id] = 1;
    for (const Use& use : graph.uses(*node)) turn[use.consumer->id] = 1;
  }
  return turn;
}

/// Whether this reads a variable and waits for nothing. TensorFlow starts such reads before any
/// update, and training graphs rely on that without saying so.
bool is_opening_read(const Graph& graph, const Node& node) {
  if (node.op != "ReadVariableOp" && node.op != "Snapshot") return false;
  const Node& variable = *node.inputs[0].node;
  return variable.has(kStateful) && variable.inputs.empty() &&
         control_inputs_by_id(graph, variable).empty() && control_inputs_by_id(graph, node).empty();
}

/// Moves the opening reads to the front.
void put_opening_reads_first(const Graph& graph, std::vector<int>& turn) {
  for (const Node* node : Census::of(graph).anchors()) {
    if (is_opening_read(graph, *node)) turn[node->id] = turn[node->inputs[0].node->id] = -1;
  }
}

/// For a fused node, the different ops in it: "MatMul+BiasAdd+Relu".
std::string traced_op(const Module& module, const Node& node) {
  if (node.op != kFusedOp) return node.op;
  std::vector<std::string> ops;
  for (const Node* inner : module.function(node.attr<FunctionRef>("f").name).body.nodes()) {
    const bool is_work = !inner->has(kBoundary) && inner->op != "Const";
    if (is_work && std::ranges::count(ops, inner->op) == 0) ops.push_back(inner->op);
  }
  return fmt::format("{}", fmt::join(ops, "+"));
}

void check_plannable(const Node& node) {
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Value& input = node.inputs[i];
    const bool takes_ref = i < node.def->inputs.size() && node.def->inputs[i].is_ref;
    if (input.type().is_ref && !takes_ref && node.op != "Snapshot")
      reject("it reads variable '{}' without a Snapshot", input.name());
    if (input.dtype() == DType::kUnknown)
      fail(ErrorCode::kUnimplemented, "the dtype of its input '{}' is unknown", input.name());
  }
}

class PlannedFunction final : public PreparedFunction {
 public:
  PlannedFunction(std::shared_ptr<const Plan> plan, bool is_pure, bool draws_in_order)
      : plan_(std::move(plan)), is_pure_(is_pure), draws_in_order_(draws_in_order) {}
  std::unique_ptr<FunctionCaller> make_caller() const override {
    return std::make_unique<Frame>(*plan_);
  }
  bool is_pure() const override { return is_pure_; }
  bool draws_in_order() const override { return draws_in_order_; }

 private:
  std::shared_ptr<const Plan> plan_;
  bool is_pure_;
  bool draws_in_order_;
};

std::vector<std::string> ops_lacked_by(const Node& node) {
  if (node.attrs.contains(kLacksAttr)) return node.list_attr<std::string>(kLacksAttr);
  if (!node.attrs.contains(kObstacleAttr)) return {node.op};
  return {fmt::format("{} ({})", node.op, node.attr<std::string>(kObstacleAttr))};
}

}  // namespace

std::map<std::string, const Node*> missing_ops(const Module& module, const Device& device,
                                               bool only_needed) {
  std::map<std::string, const Node*> missing;
  const auto lacks_kernel = [&](const OpDef& def) {
    return (def.traits & kUnknownOp) || (!(def.traits & kBoundary) && !device.has_kernel(def.name));
  };
  for_each_called_graph(module, module.graph, only_needed, [&](const Graph& graph) {
    if (!Census::of(graph).has_op_that(lacks_kernel)) return;
    const std::vector<bool> needed = needed_nodes(graph);
    for (const Node* node : graph.nodes()) {
      if ((only_needed && !needed[node->id]) || is_terminal(*node)) continue;
      if (device.has_kernel(node->op) || (!only_needed && node->def->composite)) continue;
      for (const std::string& op : ops_lacked_by(*node)) missing.try_emplace(op, node);
    }
  });
  return missing;
}

std::shared_ptr<const Plan> Planner::plan_main(std::span<const Node* const> parameters,
                                               const OtherKernels& others) {
  std::vector<std::string> lines;
  for (const auto& [op, node] : missing_ops(module_, device_, true)) {
    lines.push_back(
        fmt::format("node '{}' needs op '{}', which is not supported{}", node->name, op,
                    did_you_mean(op, module_.graph.ops().names(), op.size() < 8 ? 1 : 2)));
  }
  if (!lines.empty()) fail(ErrorCode::kUnimplemented, "{}", fmt::join(lines, "\n"));
  others_ = others;
  return plan(module_.graph, parameters);
}

std::shared_ptr<const PreparedFunction> Planner::prepare(const FunctionRef& function) {
  const auto [entry, is_new] = functions_.try_emplace(function.name);
  if (!is_new && !entry->second) {
    fail(ErrorCode::kUnimplemented, "function '{}' is recursive", function.name);
  }
  if (!is_new) return entry->second;
  if (++nesting_ > kMaxCallDepth) {
    fail(ErrorCode::kResourceExhausted, "functions are nested over {} deep", kMaxCallDepth);
  }
  const Graph& body = module_.function(function.name).body;
  const std::string context = fmt::format("function '{}'", function.name);
  try {
    const std::shared_ptr<Plan> made = plan(body, body.arguments());
    // Errors in a fused region read as they do unfused.
    if (!is_fused_body(body)) made->context = context;
    entry->second =
        std::make_shared<PlannedFunction>(made, !impure_functions().contains(function.name),
                                          ordered_functions().contains(function.name));
  } catch (...) {
    rethrow_in(context);
  }
  --nesting_;
  return entry->second;
}

const std::set<std::string>& Planner::impure_functions() {
  if (!impure_) impure_ = functions_reaching(module_, own_effect);
  return *impure_;
}

const std::set<std::string>& Planner::ordered_functions() {
  if (!ordered_) {
    ordered_ = functions_reaching(module_, [](const Graph& body) {
      return std::ranges::any_of(Census::of(body).anchors(),
                                 [](const Node* node) { return draws_in_order(*node); });
    });
  }
  return *ordered_;
}

bool Planner::may_never_end(const Node& node) {
  if (!only_calls(node)) return node.has(kUnbounded);
  if (!unbounded_) {
    unbounded_ = functions_reaching(
        module_, [](const Graph& body) { return Census::of(body).has_trait(kUnbounded); });
  }
  return std::ranges::any_of(called_functions(node),
                             [&](const std::string& name) { return unbounded_->contains(name); });
}

int Planner::trace_step(const Graph& graph, const Node& node, std::vector<int> predecessors) {
  if (trace_->is_detailed() && (is_call(node) || call_kind(node) == CallKind::kConditional)) {
    for (const std::string& name : called_functions(node))
      traced_bodies_.insert(&module_.function(name).body);
  }
  return trace_->add_step({node.name, traced_op(module_, node),
                           node.origins.empty() ? std::vector{node.name} : node.origins,
                           std::move(predecessors), &graph != &module_.graph},
                          module_, node);
}

std::shared_ptr<Plan> Planner::plan(const Graph& graph, std::span<const Node* const> parameters) {
  constexpr int kNone = -1;
  auto plan = std::make_shared<Plan>();
  plan->threads = threads_;
  plan->is_serial = others_ != nullptr && &graph == &module_.graph;
  if (&graph == &module_.graph || traced_bodies_.contains(&graph)) plan->trace = trace_;
  std::vector<int> first_slot(graph.id_limit(), kNone);
  for (const Node* parameter : parameters) {
    first_slot[parameter->id] = static_cast<int>(plan->parameters.size());
    plan->parameters.push_back({parameter->name, parameter->outputs[0]});
  }
  plan->use_counts.resize(parameters.size());
  const auto use = [&](const Value& value) {
    const int slot = first_slot[value.node->id] + value.port;
    ++plan->use_counts[slot];
    return slot;
  };

  std::vector<const Node*> nodes = graph.nodes();
  const std::vector<bool> needed = needed_nodes(graph);
  std::erase_if(nodes, [&](const Node* node) { return !needed[node->id]; });
  std::vector<int> turn =
      &graph == &module_.graph ? after_unbounded(graph, nodes) : first_needing_result(graph, nodes);
  if (&graph == &module_.graph) put_opening_reads_first(graph, turn);
  const auto turn_of = [&](const Node* node) { return turn[node->id]; };
  if (!std::ranges::is_sorted(nodes, {}, turn_of)) std::ranges::stable_sort(nodes, {}, turn_of);
  std::size_t edge_count = 0;
  for (const Node* node : nodes) edge_count += node->inputs.size();
  plan->input_slots.reserve(edge_count);
  plan->steps.reserve(nodes.size());
  plan->infos.reserve(nodes.size());

  // By the id of their variable. Each waits for the one before it, so that the variable's other
  // users need wait only for the last.
  std::unordered_map<int, const Node*> last_opening_reads;
  std::vector<int> step_of(graph.id_limit(), kNone);
  std::vector<int> step_turns;
  const auto add_step = [&](const Node& node) {
    const int step = step_of[node.id] = static_cast<int>(plan->steps.size());
    Plan::StepInfo& info =
        plan->infos.emplace_back(Plan::StepInfo{node.op == kFusedOp ? "" : node.describe(),
                                                {},
                                                0,
                                                estimate_ns(node),
                                                &graph == &module_.graph && may_never_end(node)});
    std::vector<const Node*> predecessors = predecessors_of(graph, node);
    for (const Value& input : node.inputs) {
      plan->input_slots.push_back(use(input));
      if (turn[input.node->id] >= 0 || !input.node->inputs.empty()) continue;
      const Node*& last_read = last_opening_reads[input.node->id];
      if (last_read) predecessors.push_back(last_read);
      if (turn[node.id] < 0) last_read = &node;
    }
    std::vector<int> traced_predecessors;
    for (const Node* predecessor : predecessors) {
      if (step_of[predecessor->id] == kNone) continue;
      plan->infos[step_of[predecessor->id]].successors.push_back(step);
      ++info.predecessor_count;
      if (plan->trace)
        traced_predecessors.push_back(plan->infos[step_of[predecessor->id]].traced_step);
    }
    if (plan->trace) info.traced_step = trace_step(graph, node, std::move(traced_predecessors));
    first_slot[node.id] = static_cast<int>(plan->use_counts.size());
    plan->use_counts.resize(plan->use_counts.size() + node.outputs.size());
    const KernelSetup setup{node, resources_, *this};
    Kernel other = others_ ? others_(setup) : nullptr;
    if (other) info.label.clear();
    plan->steps.push_back({other ? std::move(other) : device_.make_kernel(setup),
                           std::span(plan->input_slots).last(node.inputs.size()),
                           first_slot[node.id], static_cast<int>(node.outputs.size())});
    step_turns.push_back(turn[node.id]);
  };
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    prefetch_after(nodes, i);
    const Node* node = nodes[i];
    Interruption::tick();
    try {
      check_plannable(*node);
      if (!is_terminal(*node)) add_step(*node);
      if (!node->outputs.empty() && first_slot[node->id] == kNone) reject("it must be fed");
    } catch (...) {
      rethrow_in(node->describe());
    }
  }
  for (const Node* result : graph.results()) {
    const auto later = std::ranges::upper_bound(step_turns, turn[result->id]);
    plan->results.push_back({use(result->inputs[0]), static_cast<int>(later - step_turns.begin())});
  }
  return plan;
}

}  // namespace headrace

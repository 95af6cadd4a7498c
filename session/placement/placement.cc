#include "session/placement/placement.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/dispatch.h"
#include "graph/initial_values.h"
#include "graph/storage/graph_editor.h"
#include "passes/manager.h"
#include "session/placement/sides.h"

namespace headrace {
namespace {

using Side = Sides::Side;

class Placer {
 public:
  /// `body` is null for the main graph.
  Placer(Sides& sides, const Sides::Call::Body* body, const PassHooks& hooks, Placement& placement)
      : sides_(sides), graph_(sides.graph()), body_(body), hooks_(hooks), placement_(placement) {}

  void run() {
    for (const Node* node : graph_.nodes()) {
      if (!sides_.reason(*node).empty()) report(*node, false, std::string(sides_.reason(*node)));
      insert_copies(*node);
      const Sides::Call* call = sides_.call_of(*node);
      if (!call) continue;
      for (const auto& [name, attr] : call->functions)
        GraphEditor(graph_).annotate(*node, name, attr);
      for (const Sides::Call::Body& body : call->bodies)
        Placer(*body.sides, &body, hooks_, placement_).run();
    }
    has_successor_.resize(graph_.id_limit());
    for (const Node* node : graph_.nodes()) add_step(*node);
  }

 private:
  void report(const Node& node, bool is_placed, std::string detail) const {
    static const Pass pass{
        "placement", "Puts nodes on the GPU, and copies between it and the host.", {}};
    if (!hooks_.on_event) return;
    hooks_.on_event(
        {&pass, body_ ? body_->name : "", node.name, node.op, is_placed, std::move(detail)});
  }

  void insert_copies(const Node& node) {
    const bool is_verdict = body_ && body_->is_condition && node.op == "_Retval" &&
                            contains(kPlainTypes, node.inputs[0].dtype());
    std::vector<Value> inputs = node.inputs;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      const Value value = inputs[i];
      const Side wanted = is_verdict ? Side::kHost : sides_.wanted(node, i);
      if (wanted == Side::kAnywhere || wanted == sides_.given(*value.node)) continue;
      const bool wants_device = wanted == Side::kDevice;
      const Node*& copy = copies_[{value.node->id, value.port, wants_device}];
      if (!copy) {
        copy = &graph_.add(
            {wants_device ? kToDeviceOp : kToHostOp,
             {value},
             {},
             graph_.unique_name(value.node->name + (wants_device ? "/to_device" : "/to_host"))});
        sides_.add(wanted);
      }
      inputs[i] = copy->output();
    }
    if (inputs != node.inputs) GraphEditor(graph_).set_inputs(node, inputs);
  }

  /// A constant is on the device before any run starts.
  static bool is_resident(const Node& node) {
    return node.op == kToDeviceOp && node.inputs[0].constant();
  }

  /// The step that a consumer must follow, if any.
  DeviceStep* producer_of(const Value& value) {
    if (!sides_.is_on_device(*value.node) || is_resident(*value.node)) return nullptr;
    return &placement_.steps.at(value.node);
  }

  /// A node continues the stream of a producer that no other node has continued, or else starts on
  /// the next one. A function and its caller have stream 0, and so need no signals between them.
  int choose_stream(const Node& node) {
    if (body_ || sides_.call_of(node) || node.has(kStateful) || is_resident(node)) return 0;
    for (const Value& input : node.inputs) {
      const DeviceStep* producer = producer_of(input);
      if (!producer || input.node->has(kStateful)) continue;
      if (node.op == kToHostOp) return producer->stream;
      if (has_successor_[input.node->id]) continue;
      has_successor_[input.node->id] = true;
      return producer->stream;
    }
    return streams_started_++ % kStreamCount;
  }

  void add_step(const Node& node) {
    DevicePlanFacts& facts = placement_.facts;
    const bool is_on_device = sides_.is_on_device(node);
    const bool is_read = node.op == "Snapshot" || node.op == "ReadVariableOp";
    const bool has_state = node.has(kStateful) && !is_variable(node) && !sides_.call_of(node);
    facts.has_effects |= has_state && !is_read;
    if (node.op == kToHostOp || (has_state && !is_on_device)) facts.is_replayable = false;
    if (!is_on_device && node.op != kToHostOp) return;

    DeviceStep step{choose_stream(node)};
    std::set<int> awaited;
    for (const Value& input : node.inputs) {
      DeviceStep* producer = producer_of(input);
      if (!producer || producer->stream == step.stream) continue;
      if (producer->signal < 0) producer->signal = signal_count_++;
      if (awaited.insert(producer->signal).second) step.waits.push_back(producer->signal);
    }
    const char* place = node.op == kToHostOp     ? "a copy from the GPU"
                        : node.op == kToDeviceOp ? "a copy to the GPU"
                                                 : "the GPU";
    report(node, true,
           fmt::format("{}, {}", place,
                       is_resident(node) ? "once" : fmt::format("stream {}", step.stream)));
    placement_.steps.emplace(&node, std::move(step));
  }

  Sides& sides_;
  Graph& graph_;
  const Sides::Call::Body* body_;
  const PassHooks& hooks_;
  Placement& placement_;
  std::map<std::tuple<int, int, bool>, const Node*> copies_;
  std::vector<bool> has_successor_;
  int streams_started_ = 0;
  int signal_count_ = 0;
};

}  // namespace

void inline_for_placement(Module& module) {
  run_passes(Pipeline::parse("inline", pass_registry()), pass_registry(), module, {});
}

Placement place(Module& module, const Accelerator& accelerator, const PassHooks& hooks) {
  Sides sides(module, module.graph, accelerator);
  Placement placement;
  Placer(sides, nullptr, hooks, placement).run();
  return placement;
}

}  // namespace headrace

#include "session/placement.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "core/dispatch.h"
#include "graph/initial_values.h"
#include "graph/storage/graph_editor.h"
#include "passes/manager.h"

namespace headrace {
namespace {

bool is_data(const Type& type) { return contains(kPlainTypes, type.dtype) && !type.is_ref; }
bool is_feed(const Node& node) { return node.has(kBoundary) && node.inputs.empty(); }
bool is_indices(const Type& type) {
  return contains(TypeList<std::int32_t, std::int64_t, bool>(), type.dtype) && !type.is_ref;
}
/// Shape, Size and Rank, which take a tensor from either side.
bool measures(const Node& node) {
  return node.has(kReadsOnlyShape) &&
         node.def->outputs[0].type_attr != node.def->inputs[0].type_attr;
}

class Placer {
 public:
  Placer(Module& module, const Accelerator& accelerator, const PassHooks& hooks)
      : module_(module),
        graph_(module.graph),
        accelerator_(accelerator),
        hooks_(hooks),
        sides_(graph_.id_limit(), Side::kHost) {}

  Placement run() {
    const std::vector<const Node*> nodes = graph_.nodes();
    for (const Node* node : nodes) sides_[node->id] = choose_side(*node);
    for (const Node* node : std::views::reverse(nodes)) follow_consumers(*node);
    for (const Node* node : nodes) follow_input(*node);
    for (const Node* node : nodes) insert_copies(*node);
    placement_.steps.resize(graph_.id_limit());
    has_successor_.resize(graph_.id_limit());
    for (const Node* node : graph_.nodes()) add_step(*node);
    return std::move(placement_);
  }

 private:
  enum class Side : std::uint8_t { kHost, kShapeArithmetic, kEither, kDevice };

  bool is_on_device(const Node& node) const { return sides_[node.id] == Side::kDevice; }

  void report(const Node& node, bool is_placed, std::string detail) const {
    static const Pass pass{
        "placement", "Puts nodes on the GPU, and copies between it and the host.", {}};
    if (hooks_.on_event)
      hooks_.on_event({&pass, "", node.name, node.op, is_placed, std::move(detail)});
  }

  bool is_shape_arithmetic(const Node& node) const {
    if (measures(node)) return true;
    if (node.has(kStateful) || node.has(kBoundary) || node.outputs.empty() ||
        !std::ranges::all_of(node.outputs, is_indices))
      return false;
    if (node.op == "Const")
      return node.outputs[0].shape.num_elements() <= 2 * std::int64_t{kMaxRank};
    return std::ranges::all_of(node.inputs, [&](const Value& input) {
      return sides_[input.node->id] == Side::kShapeArithmetic;
    });
  }

  Side choose_side(const Node& node) const {
    if (is_shape_arithmetic(node)) {
      if (node.op != "Const") report(node, false, "it is shape arithmetic, which stays on the CPU");
      return Side::kShapeArithmetic;
    }
    if (node.op == "Const" || node.op == "NoOp" || is_variable(node) || is_feed(node) ||
        (node.has(kBoundary) && node.outputs.empty())) {
      return Side::kHost;
    }
    if (const std::string obstacle = accelerator_.obstacle(module_, node); !obstacle.empty()) {
      report(node, false, "it runs on the CPU: " + obstacle);
      return Side::kHost;
    }
    return accelerator_.only_forwards(node) ? Side::kEither : Side::kDevice;
  }

  bool reads_on_device(const Node& node, int input) const {
    return is_on_device(node) && is_data(node.inputs[input].type()) &&
           !accelerator_.reads_on_host(node, input);
  }

  /// So that a constant behind an Identity is copied once, and not in each run.
  void follow_consumers(const Node& node) {
    const auto wants_it = [&](const Use& use) {
      return use.input != kControlPort && reads_on_device(*use.consumer, use.input);
    };
    if (sides_[node.id] == Side::kEither && std::ranges::any_of(graph_.uses(node), wants_it))
      sides_[node.id] = Side::kDevice;
  }

  void follow_input(const Node& node) {
    if (sides_[node.id] == Side::kEither)
      sides_[node.id] = is_on_device(*node.inputs[0].node) ? Side::kDevice : Side::kHost;
  }

  void insert_copies(const Node& node) {
    if (measures(node) || node.op == "_Retval") return;
    std::vector<Value> inputs = node.inputs;
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      const Value value = node.inputs[i];
      const bool wants_device = reads_on_device(node, i);
      // A feed may come from either side.
      if (!is_data(value.type()) ||
          (wants_device == is_on_device(*value.node) && !is_feed(*value.node)))
        continue;
      const Node*& copy = copies_[{value.node->id, value.port, wants_device}];
      if (!copy) {
        copy = &graph_.add(
            {wants_device ? kToDeviceOp : kToHostOp,
             {value},
             {},
             graph_.unique_name(value.node->name + (wants_device ? "/to_device" : "/to_host"))});
        sides_.push_back(wants_device ? Side::kDevice : Side::kHost);
      }
      inputs[i] = copy->output();
    }
    GraphEditor(graph_).set_inputs(node, inputs);
  }

  /// A constant is on the device before any run starts.
  static bool is_resident(const Node& node) {
    return node.op == kToDeviceOp && node.inputs[0].constant();
  }

  /// A node continues the stream of a producer that no other node has continued, or else starts on
  /// the next one.
  int choose_stream(const Node& node) {
    if (node.has(kStateful) || is_resident(node)) return 0;
    for (const Value& input : node.inputs) {
      const std::optional<DeviceStep>& producer = placement_.steps[input.node->id];
      if (!producer || !is_on_device(*input.node) || is_resident(*input.node) ||
          input.node->has(kStateful))
        continue;
      if (node.op == kToHostOp) return producer->stream;
      if (has_successor_[input.node->id]) continue;
      has_successor_[input.node->id] = true;
      return producer->stream;
    }
    return streams_started_++ % kStreamCount;
  }

  void add_step(const Node& node) {
    DevicePlanFacts& facts = placement_.facts;
    const bool is_read = node.op == "Snapshot" || node.op == "ReadVariableOp";
    const bool has_state = node.has(kStateful) && !is_variable(node);
    facts.has_effects |= has_state && !is_read;
    if (node.op == kToHostOp || (has_state && !is_on_device(node))) facts.is_replayable = false;
    if (!is_on_device(node) && node.op != kToHostOp) return;

    DeviceStep step{choose_stream(node)};
    std::set<int> awaited;
    for (const Value& input : node.inputs) {
      std::optional<DeviceStep>& producer = placement_.steps[input.node->id];
      if (!producer || !is_on_device(*input.node) || is_resident(*input.node) ||
          producer->stream == step.stream)
        continue;
      if (producer->signal < 0) producer->signal = signal_count_++;
      if (awaited.insert(producer->signal).second) step.waits.push_back(producer->signal);
    }
    const char* place = node.op == kToHostOp     ? "a copy from the GPU"
                        : node.op == kToDeviceOp ? "a copy to the GPU"
                                                 : "the GPU";
    report(node, true,
           fmt::format("{}, {}", place,
                       is_resident(node) ? "once" : fmt::format("stream {}", step.stream)));
    placement_.steps[node.id] = std::move(step);
  }

  const Module& module_;
  Graph& graph_;
  const Accelerator& accelerator_;
  const PassHooks& hooks_;
  std::vector<Side> sides_;  // by node id
  std::map<std::tuple<int, int, bool>, const Node*> copies_;
  std::vector<bool> has_successor_;
  int streams_started_ = 0;
  int signal_count_ = 0;
  Placement placement_;
};

}  // namespace

void inline_for_placement(Module& module) {
  run_passes(Pipeline::parse("inline", pass_registry()), pass_registry(), module, {});
}

Placement place(Module& module, const Accelerator& accelerator, const PassHooks& hooks) {
  return Placer(module, accelerator, hooks).run();
}

}  // namespace headrace

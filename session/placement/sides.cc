#include "session/placement/sides.h"

#include <algorithm>
#include <ranges>

#include <headrace/analysis.h>

#include "core/dispatch.h"
#include "graph/initial_values.h"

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

}  // namespace

Sides::Sides(Module& module, Graph& graph, const Accelerator& accelerator)
    : module_(module),
      graph_(graph),
      accelerator_(accelerator),
      copying_(std::make_shared<Copying>()) {
  choose(std::vector<bool>());
  decide_forwarders();
}

Sides::Sides(const Sides& caller, Graph& body)
    : module_(caller.module_),
      graph_(body),
      accelerator_(caller.accelerator_),
      copying_(caller.copying_),
      arguments_(body.arguments()) {}

void Sides::choose(const std::vector<bool>& counted_arguments) {
  sides_.assign(graph_.id_limit(), Side::kAnywhere);
  reasons_.clear();
  for (std::size_t i = 0; i < arguments_.size(); ++i) {
    if (counted_arguments[i]) sides_[arguments_[i]->id] = Side::kShapeArithmetic;
  }
  for (const Node* node : graph_.nodes()) {
    if (!is_feed(*node)) sides_[node->id] = choose(*node);
  }
}

Sides::Side Sides::choose(const Node& node) {
  if (call_kind(node) != CallKind::kNone && choose_inside(node)) return Side::kDevice;
  if (is_shape_arithmetic(node)) {
    if (node.op != "Const") reasons_[node.id] = "it is shape arithmetic, which stays on the CPU";
    return Side::kShapeArithmetic;
  }
  if (node.op == "Const" || node.op == "NoOp" || is_variable(node) ||
      (node.has(kBoundary) && node.outputs.empty())) {
    return Side::kHost;
  }
  const std::string obstacle = call_kind(node) == CallKind::kNone
                                   ? accelerator_.obstacle(module_, node)
                                   : "nothing in its functions can be put on the GPU";
  if (obstacle.empty()) return accelerator_.only_forwards(node) ? Side::kUndecided : Side::kDevice;
  reasons_[node.id] = "it runs on the CPU: " + obstacle;
  return Side::kHost;
}

bool Sides::is_shape_arithmetic(const Node& node) const {
  if (measures(node)) return true;
  if (node.has(kStateful) || node.has(kBoundary) || node.outputs.empty() ||
      !std::ranges::all_of(node.outputs, is_indices))
    return false;
  if (node.op == "Const") return node.outputs[0].shape.num_elements() <= 2 * std::int64_t{kMaxRank};
  return std::ranges::all_of(
      node.inputs, [&](const Value& input) { return of(*input.node) == Side::kShapeArithmetic; });
}

/// Null if they are recursive or malformed, or if there have been too many copies.
Sides::Call* Sides::copy_functions(const Node& node) {
  constexpr std::int64_t kMostCopiedNodes = 1'000'000;
  if (const auto known = calls_.find(node.id); known != calls_.end()) return &known->second;
  const int first = call_kind(node) == CallKind::kConditional ? 1 : 0;
  for (const std::string& name : called_functions(node)) {
    const Graph& body = module_.function(name).body;
    copying_->nodes += body.size();
    if (copying_->open.contains(name) || std::ssize(copying_->open) > kMaxCallDepth ||
        copying_->nodes > kMostCopiedNodes || first + body.arguments().size() != node.inputs.size())
      return nullptr;
  }
  Call& call = calls_[node.id] = {{}, {}, first, std::vector(node.inputs.size() - first, true)};
  const auto copied = [&](const FunctionRef& function, bool is_condition) {
    const std::string name =
        module_.add_function(function.name + "_on_gpu", module_.function(function.name)).name;
    std::unique_ptr<Sides> sides(new Sides(*this, module_.functions.at(name).body));
    call.bodies.push_back({function.name, std::move(sides), is_condition});
    return FunctionRef{name, function.attrs};
  };
  for (const auto& [name, attr] : node.attrs) {
    if (const auto* function = attr.get_if<FunctionRef>())
      call.functions.emplace(name, copied(*function, name == "cond"));
  }
  if (node.attrs.contains("branches")) {
    std::vector<FunctionRef> branches = node.list_attr<FunctionRef>("branches");
    for (FunctionRef& branch : branches) branch = copied(branch, false);
    call.functions.emplace("branches", branches);
  }
  return &call;
}

/// Returns whether any node of its functions is on the device.
bool Sides::choose_inside(const Node& node) {
  Call* call = copy_functions(node);
  if (!call) return false;
  std::vector<bool>& is_counted = call->is_counted;
  for (std::size_t i = 0; i < is_counted.size(); ++i) {
    // A fed bound is read once, so that a loop need not wait for the device in each iteration.
    const Value& input = node.inputs[call->first_argument + i];
    const bool is_bound = arguments_.empty() && is_feed(*input.node) && is_indices(input.type()) &&
                          input.shape().is_scalar();
    is_counted[i] = is_counted[i] && (is_bound || of(*input.node) == Side::kShapeArithmetic);
  }
  for (bool is_settled = false; !is_settled;) {
    const std::vector<bool> assumed = is_counted;
    for (const Call::Body& body : call->bodies) {
      copying_->open.insert(body.name);
      body.sides->choose(assumed);
      copying_->open.erase(body.name);
      if (call_kind(node) != CallKind::kLoop || body.is_condition) continue;
      const std::vector<const Node*> results = body.sides->graph_.results();
      for (std::size_t i = 0; i < std::min(results.size(), is_counted.size()); ++i) {
        if (body.sides->of(*results[i]->inputs[0].node) != Side::kShapeArithmetic)
          is_counted[i] = false;
      }
    }
    is_settled = is_counted == assumed;
  }
  return std::ranges::any_of(call->bodies, [](const Call::Body& body) {
    return std::ranges::count(body.sides->sides_, Side::kDevice) > 0;
  });
}

void Sides::decide_forwarders() {
  const std::vector<const Node*> nodes = graph_.nodes();
  for (const Node* node : std::views::reverse(nodes)) {
    if (const Call* call = call_of(*node)) {
      for (const Call::Body& body : call->bodies) body.sides->decide_forwarders();
    }
    // So that a constant behind an Identity is copied once, and not in each run.
    if (of(*node) == Side::kUndecided && is_read_on_device(*node)) sides_[node->id] = Side::kDevice;
  }
  for (const Node* node : nodes) {
    if (of(*node) != Side::kUndecided) continue;
    const Side source = of(*node->inputs[0].node);
    const bool follows =
        source == Side::kDevice || (source == Side::kAnywhere && node->outputs.size() == 1);
    sides_[node->id] = follows ? source : Side::kHost;
  }
}

bool Sides::is_read_on_device(const Node& node) const {
  return std::ranges::any_of(graph_.uses(node), [&](const Use& use) {
    return use.input != kControlPort && wanted(*use.consumer, use.input) == Side::kDevice;
  });
}

const Sides::Call* Sides::call_of(const Node& node) const {
  const auto found = calls_.find(node.id);
  return found != calls_.end() && is_on_device(node) ? &found->second : nullptr;
}

std::string_view Sides::reason(const Node& node) const {
  const auto found = reasons_.find(node.id);
  return found == reasons_.end() ? std::string_view() : found->second;
}

Sides::Side Sides::wanted(const Node& node, int input) const {
  if (!is_data(node.inputs[input].type()) || measures(node) || node.op == "_Retval")
    return Side::kAnywhere;
  if (of(node) == Side::kAnywhere && input == 0) return Side::kAnywhere;
  if (!is_on_device(node)) return Side::kHost;
  const Call* call = call_of(node);
  if (!call) return accelerator_.reads_on_host(node, input) ? Side::kHost : Side::kDevice;
  const int argument = input - call->first_argument;
  if (argument < 0 || call->is_counted[argument]) return Side::kHost;
  // Otherwise a loop would copy its weights in each iteration.
  const auto reads_it = [&](const Call::Body& body) {
    return body.sides->is_read_on_device(*body.sides->arguments_[argument]);
  };
  return std::ranges::any_of(call->bodies, reads_it) ? Side::kDevice : Side::kAnywhere;
}

Sides::Side Sides::given(const Node& node) const {
  if (of(node) == Side::kAnywhere || call_of(node)) return Side::kAnywhere;
  return is_on_device(node) ? Side::kDevice : Side::kHost;
}

}  // namespace headrace

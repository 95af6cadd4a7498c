#include "passes/data/block_function.h"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include <headrace/batching.h>
#include <headrace/matching.h>

namespace headrace {
namespace {

/// Nothing where the op has no rule, or its rule does not take this node.
std::optional<BatchedValues> apply_batch_rule(const BlockWriter& writer, const Node& node,
                                              std::span<const BatchedValue> inputs) {
  OpDef::BatchRule rule = node.def->batch_rule;
  if (!rule && node.has(kElementwise)) rule = batch_elementwise;
  if (!rule && node.has(kForwardsInput)) rule = batch_all_inputs;
  std::optional<BatchedValues> outputs;
  BatchedNode batch(writer, node, inputs);
  if (rule) succeeds([&] { outputs = rule(batch); });
  if (outputs && outputs->size() != node.outputs.size()) outputs.reset();
  return outputs;
}

/// Goes through the graph of one element, and writes that of a block.
class Lifter {
 public:
  using AddFunction = std::function<FunctionRef(Function)>;

  Lifter(const Module& module, const Graph& source, AddFunction add_function)
      : module_(module),
        source_(source),
        add_function_(std::move(add_function)),
        function_(module),
        lifted_(source.id_limit()),
        is_ragged_(source.id_limit()),
        places_(source.id_limit()) {}

  const BlockSurvey& survey() const { return survey_; }

  Function lift(std::size_t components) {
    for (std::size_t i = 0; const Node* parameter : source_.arguments()) {
      Type type = parameter->outputs[0];
      const bool is_block = i++ < components;
      if (is_block && type.shape.has_rank()) type.shape.insert(0, kUnknownDim);
      lifted_[parameter->id] = {{function_.argument(type), is_block}};
      if (i == 1) writer_.any_block = lifted_[parameter->id][0].value;
    }
    for (int place = 0; const Node* node : source_.nodes()) {
      places_[node->id] = place++;
      if (!node->has(kBoundary)) lift_node(*node);
    }
    const std::int64_t repeated_nodes = copied_nodes_ - std::ssize(survey_.per_element_nodes);
    if (repeated_nodes > survey_.lifted_nodes)
      refuse("more of it would run several times for each element than would run on blocks");
    Values results;
    for (const Node* result : source_.results()) {
      const Value& value = result->inputs[0];
      if (is_ragged_[value.node->id]) reject_ragged(*value.node);
      results.push_back(writer_.block_of(lifted_of(value)));
    }
    return std::move(function_).finish(results);
  }

 private:
  const BatchedValue& lifted_of(const Value& value) const {
    return lifted_[value.node->id][value.port];
  }

  [[noreturn]] static void reject_ragged(const Node& node) {
    refuse(fmt::format("the shape of {} may differ from one element to the next", node.describe()));
  }

  void lift_node(const Node& node) {
    if (std::ranges::any_of(node.inputs, [&](const Value& in) { return is_ragged_[in.node->id]; }))
      return run_per_element(node);
    BatchedValues inputs;
    NodeSpec same{node.op, {}, node.attrs, node.name, {}, {}, node.origins};
    for (const Value& input : node.inputs)
      same.inputs.push_back(inputs.emplace_back(lifted_of(input)).value);
    if (std::ranges::none_of(inputs, &BatchedValue::is_block)) {
      for (const Value& output : outputs_of(function_.add(std::move(same))))
        lifted_[node.id].push_back({output, false});
    } else if (auto outputs = apply_batch_rule(writer_, node, inputs)) {
      lifted_[node.id] = *std::move(outputs);
      survey_.lifted_nodes += node.has(kForwardsInput) || node.op == "EnsureShape" ? 0 : 1;
    } else {
      run_per_element(node);
    }
  }

  /// Results whose shapes may differ cannot be stacked, so such a node waits for its consumers.
  void run_per_element(const Node& node) {
    survey_.per_element_nodes.push_back(node.describe());
    const auto is_fixed = [](const Type& type) { return type.shape.is_fully_known(); };
    if (std::ranges::all_of(node.outputs, is_fixed)) return add_each_row(node);
    const std::vector<Use> uses = source_.uses(node);
    if (std::ranges::count(uses, kControlPort, &Use::port) == std::ssize(uses)) reject_ragged(node);
    is_ragged_[node.id] = true;
  }

  /// The node and the ragged ones that lead to it, producers first.
  std::vector<const Node*> per_element_part(const Node& last) const {
    std::set<const Node*> members = {&last};
    for (std::vector pending = {&last}; !pending.empty();) {
      const Node& node = *pending.back();
      pending.pop_back();
      for (const Value& input : node.inputs) {
        if (is_ragged_[input.node->id] && members.insert(input.node).second)
          pending.push_back(input.node);
      }
    }
    std::vector<const Node*> part(members.begin(), members.end());
    std::ranges::sort(part, {}, [&](const Node* node) { return places_[node->id]; });
    return part;
  }

  void add_each_row(const Node& last) {
    const std::vector<const Node*> part = per_element_part(last);
    // Each consumer of a ragged value gets a copy of all that leads to it.
    constexpr std::int64_t kMostCopiesOfSource = 16;
    copied_nodes_ += std::ssize(part);
    if (copied_nodes_ > kMostCopiesOfSource * source_.size())
      refuse("too much of it would run several times for each element");
    StageFunction each(module_);
    std::map<std::pair<const Node*, int>, Value> inner;
    Values operands;
    std::size_t block_count = 0;
    for (const bool takes_blocks : {true, false}) {
      for (const Node* node : part) {
        for (const Value& input : node->inputs) {
          if (is_ragged_[input.node->id] || lifted_of(input).is_block != takes_blocks) continue;
          const auto [entry, is_new] = inner.try_emplace({input.node, input.port});
          if (!is_new) continue;
          entry->second =
              input.constant() ? each.constant(*input.constant()) : each.argument(input.type());
          if (!input.constant()) operands.push_back(lifted_of(input).value);
        }
      }
      if (takes_blocks) block_count = operands.size();
    }
    Values results;
    for (const Node* node : part) {
      NodeSpec spec{node->op, {}, node->attrs, node->name, {}, {}, node->origins};
      for (const Value& input : node->inputs)
        spec.inputs.push_back(inner.at({input.node, input.port}));
      results = outputs_of(each.add(std::move(spec)));
      for (const Value& result : results) inner[{node, result.port}] = result;
    }
    std::vector<Type> blocks = last.outputs;
    for (Type& type : blocks) type.shape.insert(0, kUnknownDim);
    Attrs attrs = declaring(blocks);
    attrs.emplace("f", add_function_(std::move(each).finish(results)));
    attrs.emplace("block_count", block_count);
    lifted_[last.id] = as_blocks(function_.add({kEachRowOp, operands, attrs, last.name}));
  }

  const Module& module_;
  const Graph& source_;
  AddFunction add_function_;
  BlockSurvey survey_;
  StageFunction function_;
  BlockWriter writer_{
      [this](NodeSpec spec) -> const Node& { return function_.add(std::move(spec)); }};
  std::vector<BatchedValues> lifted_;  // by node id
  std::vector<bool> is_ragged_;
  std::vector<int> places_;  // by node id, in the order of the source
  std::int64_t copied_nodes_ = 0;
};

}  // namespace

BlockSurvey survey_for_blocks(const Module& module, const Graph& source, std::size_t components) {
  if (components == 0) refuse("its elements have no components");
  double widest_bytes = 0;
  for (const Node* node : source.nodes()) {
    const bool is_capture =
        node->op == "_Arg" && std::cmp_greater_equal(node->attr<std::int64_t>("index"), components);
    for (const Type& type : node->outputs) {
      // A pure function can only read a captured resource, which is the same for all elements.
      const bool is_captured = is_capture || node->has(kForwardsInput);
      if (is_handle(type.dtype) && (type.dtype != DType::kResource || !is_captured))
        refuse(fmt::format("{} gives a {}", node->describe(), to_string(type.dtype)));
      if (!is_capture && node->op != "Const")
        widest_bytes = std::max(widest_bytes, static_byte_size(type));
    }
  }
  Lifter lifter(module, source, [](const Function& /*dropped*/) { return FunctionRef(); });
  lifter.lift(components);
  return {lifter.survey().per_element_nodes, lifter.survey().lifted_nodes, widest_bytes};
}

FunctionRef add_block_function(Rewriter& rewriter, std::string_view name, const Graph& source,
                               std::size_t components) {
  Lifter lifter(rewriter.module(), source,
                [&](Function part) { return rewriter.add_function("each_row", std::move(part)); });
  return rewriter.add_function(name, lifter.lift(components));
}

}  // namespace headrace

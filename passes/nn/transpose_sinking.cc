#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include <headrace/analysis.h>
#include <headrace/matching.h>
#include <headrace/shape_rules.h>

#include "passes/builtin_passes.h"
#include "passes/nn/layout_moves.h"

// A channels-first model is imported with a Transpose on each side of every convolution. Moving the
// one after it past the work that follows brings it to the next, and `simplify` cancels the two.
namespace headrace {
namespace {

Dims undoing(const Dims& permutation) {
  Dims inverse = permutation;
  for (int axis = 0; axis < permutation.size(); ++axis) inverse[permutation[axis]] = axis;
  return inverse;
}

/// With leading axes of 1, as broadcasting gives it.
Shape widened_to_rank(Shape shape, int rank) {
  while (shape.rank() < rank) shape.insert(0, 1);
  return shape;
}

/// Whether the operand can have its axes put in the other order for nothing: it is a constant, or
/// no element moves.
bool is_free_to_turn(const Value& operand, const Dims& permutation) {
  if (!operand.shape().has_rank() || operand.shape().rank() > permutation.size() ||
      operand.type().is_ref)
    return false;
  if (operand.constant()) return true;
  const Shape shape = widened_to_rank(operand.shape(), permutation.size());
  std::vector<std::int64_t> long_axes;
  std::ranges::copy_if(undoing(permutation), std::back_inserter(long_axes),
                       [&](std::int64_t axis) { return shape[axis] != 1; });
  return std::ranges::is_sorted(long_axes);
}

Value transposed_by(Rewriter& rewriter, const Value& x, const Dims& permutation) {
  return rewriter.add("Transpose", {x, rewriter.constant(Tensor::of(std::vector<std::int32_t>(
                                           permutation.begin(), permutation.end())))});
}

std::span<const Value> laid_out(const Node& node) {
  const auto [first, count] = laid_out_inputs(node);
  return std::span(node.inputs).subspan(first, count);
}

/// Transposes of one permutation, and the nodes after them that could work in the layout before.
struct LayoutRegion {
  Dims permutation;
  std::vector<const Node*> transposes = {};
  std::vector<const Node*> members = {};  // producers first
};

class LayoutRegions {
 public:
  explicit LayoutRegions(const Graph& graph)
      : graph_(graph), permutations_(graph.id_limit()), leaders_(graph.id_limit()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
    const std::vector<const Node*> nodes = graph.nodes();
    for (const Node* node : nodes) visit(*node);
    for (const Node* node : nodes) {
      if (permutations_[node->id].empty()) continue;
      LayoutRegion& region =
          regions_.try_emplace(leader_of(node->id), permutations_[node->id]).first->second;
      (node->op == "Transpose" ? region.transposes : region.members).push_back(node);
    }
  }

  const std::map<int, LayoutRegion>& all() const { return regions_; }

  /// How many fewer transposes there are once those of the region have moved to its end.
  int saving(const LayoutRegion& region) const {
    const Dims inverse = undoing(region.permutation);
    int saved = 0;
    for (const Node* transpose : region.transposes)
      saved += int{std::ranges::none_of(graph_.uses(*transpose),
                                        [&](const Use& use) { return needs_layout(use); })};
    for (const Node* member : region.members) {
      std::set<int> ports;
      for (const Use& use : graph_.uses(*member)) {
        if (needs_layout(use)) ports.insert(use.port);
        saved += int{use.input == 0 && fixed_permutation(*use.consumer) == inverse};
      }
      saved -= static_cast<int>(ports.size());
    }
    return saved;
  }

 private:
  void visit(const Node& node) {
    if (const auto own = fixed_permutation(node)) {
      // It checks an unknown rank, which the work after it could raise by broadcasting.
      const Value& x = node.inputs[0];
      if (!std::ranges::is_sorted(*own) && x.shape().has_rank() && !x.constant() &&
          !x.type().is_ref && x.node->op != "Transpose")
        permutations_[node.id] = *own;
      return;
    }
    const std::span operands = laid_out(node);
    const auto source = std::ranges::find_if(
        operands, [&](const Value& x) { return !permutations_[x.node->id].empty(); });
    if (source == operands.end()) return;
    const Dims permutation = permutations_[source->node->id];
    const auto is_in_layout = [&](const Value& x) {
      return permutations_[x.node->id] == permutation;
    };
    const auto fits = [&](const Value& x) {
      return is_in_layout(x) || is_free_to_turn(x, permutation);
    };
    if (!std::ranges::all_of(operands, fits) || node.outputs[0].shape.rank() != permutation.size())
      return;
    permutations_[node.id] = permutation;
    for (const Value& operand : operands) {
      if (is_in_layout(operand)) leaders_[leader_of(operand.node->id)] = node.id;
    }
  }

  int leader_of(int id) {
    while (leaders_[id] != id) id = leaders_[id] = leaders_[leaders_[id]];
    return id;
  }

  /// Whether the use needs the value laid out as it is now. Another Transpose merges with ours.
  bool needs_layout(const Use& use) const {
    const Node& consumer = *use.consumer;
    if (use.port == kControlPort || consumer.op == "Shape" || fixed_permutation(consumer))
      return false;
    return permutations_[consumer.id] != permutations_[consumer.inputs[use.input].node->id];
  }

  const Graph& graph_;
  std::vector<Dims> permutations_;  // by node id; empty for a node that is in no region
  std::vector<int> leaders_;
  std::map<int, LayoutRegion> regions_;
};

/// Where nothing is saved, a move still pays if it makes the members a product's epilogue.
bool becomes_epilogue(const LayoutRegion& region) {
  const auto follows_product = [](const Node* transpose) {
    const Node* node = transpose->inputs[0].node;
    while (is_any_of(*node, {"BiasAdd", "Squeeze"}) || node->op.starts_with("FusedBatchNorm"))
      node = node->inputs[0].node;
    return is_any_of(*node, {"Conv2D", "DepthwiseConv2dNative"});
  };
  return std::ranges::all_of(region.members,
                             [](const Node* node) { return node->has(kElementwise); }) &&
         std::ranges::any_of(region.transposes, follows_product);
}

Value before_transpose(Rewriter& rewriter, Value operand, const Dims& permutation) {
  if (fixed_permutation(*operand.node) == permutation) return operand.node->inputs[0];
  if (operand.shape().is_scalar()) return operand;
  if (!is_free_to_turn(operand, permutation)) refuse("an operand has another layout");
  while (operand.shape().rank() < permutation.size())
    operand = rewriter.add("ExpandDims", {operand, rewriter.constant(Tensor::scalar(0))});
  return transposed_by(rewriter, operand, undoing(permutation));
}

Match move_transpose_past(Rewriter& rewriter, const Node& node, const Dims& permutation) {
  NodeSpec spec{node.op, node.inputs, node.attrs, {}, {}, node.device};
  const auto [first, count] = laid_out_inputs(node);
  for (Value& operand : std::span(spec.inputs).subspan(first, count))
    operand = before_transpose(rewriter, operand, permutation);
  adapt_to_layout(rewriter, node, permutation, spec);
  const Node& moved = rewriter.add(std::move(spec));
  std::vector<Value> results;
  for (int port = 0; port < std::ssize(moved.outputs); ++port)
    results.push_back(transposed_by(rewriter, moved.output(port), permutation));
  return results;
}

/// Measuring a transposed tensor would keep the Transpose alive.
Match measure_before_transpose(Rewriter& rewriter, const Node& shape) {
  const Node& transpose = *shape.inputs[0].node;
  const std::optional<Dims> permutation = fixed_permutation(transpose);
  if (!permutation || !transpose.inputs[0].shape().has_rank() || transpose.inputs[0].type().is_ref)
    return {};
  const Value sizes =
      rewriter.add("Shape", {transpose.inputs[0]}, {{"out_type", shape.outputs[0].dtype}});
  const Tensor axes =
      Tensor::of(std::vector<std::int64_t>(permutation->begin(), permutation->end()));
  return rewriter.add("GatherV2",
                      {sizes, rewriter.constant(axes), rewriter.constant(Tensor::scalar(0))});
}

void sink_transposes(Rewriter& rewriter, const PassContext& /*context*/) {
  if (!may_have_op(rewriter.graph(), {"Transpose"})) return;
  const LayoutRegions regions(rewriter.graph());
  std::map<int, const Dims*> moves;  // by node id
  for (const auto& entry : regions.all()) {
    const LayoutRegion& region = entry.second;
    if (region.members.empty()) continue;
    const int saving = regions.saving(region);
    const bool pays = saving > 0 || (saving == 0 && becomes_epilogue(region));
    for (const Node* member : region.members) {
      if (pays) {
        moves[member->id] = &region.permutation;
      } else {
        rewriter.decline(*member, "moving the transposes past it would leave as many");
      }
    }
  }
  rewriter.for_each_node([&](const Node& node) {
    if (const auto move = moves.find(node.id); move != moves.end())
      apply_rule(rewriter, node,
                 [&] { return move_transpose_past(rewriter, node, *move->second); });
    else if (node.op == "Shape")
      apply_rule(rewriter, node, [&] { return measure_before_transpose(rewriter, node); });
  });
}

}  // namespace

Pass transpose_sinking_pass() {
  return {
      .name = "transpose_sinking",
      .summary = "Moves a Transpose past the work after it, to where it cancels against the next.",
      .run = sink_transposes,
      .ops = {"Transpose"}};
}

}  // namespace headrace

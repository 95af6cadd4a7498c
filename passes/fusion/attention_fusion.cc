#include <algorithm>
#include <numeric>

#include <headrace/analysis.h>
#include <headrace/fusion.h>
#include <headrace/matching.h>
#include <headrace/symbolic_shapes.h>

#include "passes/builtin_passes.h"

namespace headrace {
namespace {

using Axes = std::vector<std::int64_t>;

Axes axes_in_order(int rank) {
  Axes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

bool is_batched_product(const Node& node) {
  return is_any_of(node, {"BatchMatMul", "BatchMatMulV2"}) &&
         node.outputs[0].dtype == DType::kFloat32 && node.inputs[0].shape().rank() >= 2 &&
         node.inputs[1].shape().rank() >= 2 && !is_kept_unfused(node);
}

/// The fused node broadcasts, and so would accept batches that a BatchMatMul refuses.
bool may_refuse_batches(const Node& product, SymbolicShapes& sizes) {
  if (product.op != "BatchMatMul") return false;
  const SymbolicShape& left = sizes.shape_of(product.inputs[0]);
  const SymbolicShape& right = sizes.shape_of(product.inputs[1]);
  return left.size() < 2 || left.size() != right.size() ||
         !std::equal(left.begin(), left.end() - 2, right.begin());
}

/// Follows the scores from their product, step by step, to their product with the values.
class AttentionMatch {
 public:
  AttentionMatch(const Graph& graph, const Node& scores)
      : graph_(graph), first_(scores), last_(&scores) {
    constexpr std::size_t kMostSteps = 8;
    while (steps_.size() < kMostSteps && (take_nan_guard() || take_step())) {
    }
  }

  bool has_softmax() const { return std::ranges::count(steps_, "Softmax") == 1; }

  /// Null unless it is the only use of the scores.
  const Node* product_with_values() const {
    const Node* const next = only_use(*last_);
    return next && is_batched_product(*next) && next->inputs[0].node == last_ &&
                   !next->attr<bool>("adj_x")
               ? next
               : nullptr;
  }

  NodeSpec spec(const Node& product, const Axes& result_axes) const {
    NodeSpec spec{"_Attention", {}, {{"steps", steps_}, {"result_axes", result_axes}}};
    add_factor(spec, "query_axes", first_.inputs[0], first_.attr<bool>("adj_x"));
    add_factor(spec, "key_axes", first_.inputs[1], first_.attr<bool>("adj_y"));
    add_factor(spec, "value_axes", product.inputs[1], product.attr<bool>("adj_y"));
    spec.inputs.insert(spec.inputs.end(), operands_.begin(), operands_.end());
    return spec;
  }

 private:
  /// A transpose is read in place, also if it has other uses.
  static void add_factor(NodeSpec& spec, const char* attr, Value factor, bool is_adjoint) {
    Axes axes = axes_in_order(factor.shape().rank());
    if (const std::optional<Dims> permutation = fixed_permutation(*factor.node);
        permutation && factor.node->inputs[0].shape().has_rank()) {
      axes.assign(permutation->begin(), permutation->end());
      factor = factor.node->inputs[0];
    }
    if (is_adjoint) std::swap(axes.back(), axes[axes.size() - 2]);
    spec.inputs.push_back(factor);
    spec.attrs.emplace(attr, axes);
  }

  const Node* only_use(const Node& node) const {
    if (graph_.use_count(node) != 1) return nullptr;
    const Use use = graph_.uses(node).front();
    return use.input == kControlPort || is_kept_unfused(*use.consumer) ? nullptr : use.consumer;
  }

  bool take(const Node& node, std::string step, const std::vector<Value>& operands) {
    if (!node.outputs[0].shape.has_rank()) return false;
    steps_.push_back(std::move(step));
    operands_.insert(operands_.end(), operands.begin(), operands.end());
    last_ = &node;
    return true;
  }

  bool take_step() {
    const Node* const next = only_use(*last_);
    if (!next || next->has(kUnknownOp)) return false;
    const std::vector<Value>& inputs = next->inputs;
    const bool is_first = inputs[0].node == last_;
    if (next->op == "Softmax") return take(*next, "Softmax", {});
    if (next->op == "Mul" || is_addition(*next))
      return take(*next, next->op == "Mul" ? "Mul" : "AddV2", {inputs[int{is_first}]});
    if (is_first && (next->op == "Sub" || is_division(*next)))
      return take(*next, next->op == "Sub" ? "Sub" : "RealDiv", {inputs[1]});
    if (next->op != "SelectV2") return false;
    return inputs[1].node == last_ ? take(*next, "KeepIf", {inputs[0], inputs[2]})
                                   : take(*next, "ReplaceIf", {inputs[0], inputs[1]});
  }

  /// PyTorch gives zeros for a query from which all keys are hidden.
  bool take_nan_guard() {
    if (graph_.use_count(*last_) != 2) return false;
    for (const Use& use : graph_.uses(*last_)) {
      const Node* const select = use.consumer->op == "IsNan" ? only_use(*use.consumer) : nullptr;
      if (select && select->op == "SelectV2" && select->inputs[2].node == last_ &&
          use.input != kControlPort)
        return take(*select, "ReplaceNan", {select->inputs[1]});
    }
    return false;
  }

  const Graph& graph_;
  const Node& first_;
  const Node* last_;
  std::vector<std::string> steps_;
  std::vector<Value> operands_;
};

/// The transpose that the result can be written through: the only use of its elements.
const Node* final_transpose(const Graph& graph, const Node& product) {
  const Node* transpose = nullptr;
  for (const Use& use : graph.uses(product)) {
    if (use.input != 0) return nullptr;
    if (use.consumer->op == "Shape") continue;
    const std::optional<Dims> axes = fixed_permutation(*use.consumer);
    if (transpose || !axes || axes->back() != axes->size() - 1) return nullptr;
    transpose = use.consumer;
  }
  return transpose;
}

void replace_through(Rewriter& rewriter, const AttentionMatch& match, const Node& product,
                     const Node& transpose) {
  const Dims axes = fixed_permutation(transpose).value();
  const Value result = rewriter.add(match.spec(product, {axes.begin(), axes.end()})).output();
  Axes places(axes.size());
  for (int axis = 0; axis < axes.size(); ++axis) places[axes[axis]] = axis;
  std::vector old_values{transpose.output()};
  std::vector new_values{result};
  for (const Use& use : rewriter.graph().uses(product)) {
    if (use.consumer == &transpose) continue;
    const Value sizes = rewriter.add("Shape", {result}, use.consumer->attrs);
    old_values.push_back(use.consumer->output());
    new_values.push_back(rewriter.add("GatherV2", {sizes, rewriter.constant(Tensor::of(places)),
                                                   rewriter.constant(Tensor::scalar(0))}));
  }
  rewriter.replace_each(old_values, new_values);
}

void fuse_attention(Rewriter& rewriter, const PassContext& context) {
  const Graph& graph = rewriter.graph();
  if (!may_have_op(graph, {"Softmax"})) return;
  SymbolicShapes sizes;
  rewriter.for_each_node([&](const Node& node) {
    if (!is_batched_product(node)) return;
    const AttentionMatch match(graph, node);
    if (!match.has_softmax()) return;
    const Node* const product = match.product_with_values();
    if (!product) return rewriter.decline(node, "its softmax has another use than one product");
    if (may_refuse_batches(node, sizes) || may_refuse_batches(*product, sizes))
      return rewriter.decline(node, "batch sizes that must be equal are not known to be");
    if (declines_for_nan_bits(rewriter, context, node)) return;
    if (context.device != "cpu" && declines_for_rounding(rewriter, context, *product)) return;
    if (const Node* transpose = final_transpose(graph, *product))
      return replace_through(rewriter, match, *product, *transpose);
    const Axes axes = axes_in_order(product->outputs[0].shape.rank());
    rewriter.replace(*product, rewriter.add(match.spec(*product, axes)));
  });
}

}  // namespace

Pass attention_fusion_pass() {
  Pass pass{.name = "attention_fusion",
            .summary = "Computes attention a few queries at a time, without the matrix of scores.",
            .run = [](Rewriter& rewriter, const PassContext& context) {
              if (context.device == "cpu") fuse_attention(rewriter, context);
            }};
  pass.ops = {"BatchMatMulV2", "Softmax"};
  return pass;
}

/// A GPU's kernel cannot sum in the order of cuBLAS, as the separate nodes do.
Pass gpu_attention_fusion_pass() {
  Pass pass{.name = "gpu_attention_fusion",
            .summary = "Computes short attention in one GPU kernel, without the matrix of scores.",
            .run =
                [](Rewriter& rewriter, const PassContext& context) {
                  if (context.device != "cpu") fuse_attention(rewriter, context);
                },
            .is_exact = false};
  pass.ops = {"BatchMatMulV2", "Softmax"};
  return pass;
}

}  // namespace headrace

#include <algorithm>
#include <numeric>

#include <headrace/analysis.h>
#include <headrace/fusion.h>
#include <headrace/matching.h>
#include <headrace/shape_rules.h>

#include "passes/builtin_passes.h"
#include "passes/support/gelu.h"

namespace headrace {
namespace {

/// Follows a product back through the transposes of its factors, and on through its epilogue.
class ProductMatch {
 public:
  ProductMatch(const Rewriter& rewriter, const Node& product)
      : rewriter_(rewriter), graph_(rewriter.graph()), last_(&product) {
    const bool is_batched = product.op != "MatMul";
    take_factor("a_axes", product.inputs[0],
                product.attr<bool>(is_batched ? "adj_x" : "transpose_a"));
    take_factor("b_axes", product.inputs[1],
                product.attr<bool>(is_batched ? "adj_y" : "transpose_b"));
    // cuBLASLt is given one matrix on each side.
    if (product.inputs[1].shape().rank() == 2) take_epilogue();
    take_final_transpose();
  }

  bool saves_a_kernel() const { return saves_a_kernel_; }
  const Node& last() const { return *last_; }
  const NodeSpec& spec() const { return spec_; }

 private:
  static std::vector<std::int64_t> unmoved_axes(const Value& value) {
    std::vector<std::int64_t> axes(value.shape().rank());
    std::iota(axes.begin(), axes.end(), 0);
    return axes;
  }

  /// cuBLAS needs the elements of each row, or of each column, to be adjacent.
  void take_factor(const char* attr, Value factor, bool is_flipped) {
    std::vector axes = unmoved_axes(factor);
    const std::int64_t innermost = axes.back();
    if (const std::optional<Dims> moved = fixed_permutation(*factor.node);
        moved && moved->size() == innermost + 1 && graph_.use_count(*factor.node) == 1 &&
        std::max(moved->back(), (*moved)[moved->size() - 2]) == innermost) {
      axes.assign(moved->begin(), moved->end());
      factor = factor.node->inputs[0];
      saves_a_kernel_ = true;
    }
    if (is_flipped) std::swap(axes.back(), axes[axes.size() - 2]);
    spec_.inputs.push_back(factor);
    spec_.attrs.emplace(attr, axes);
  }

  const Node* sole_consumer(const Node& node) const {
    if (graph_.use_count(node) != 1) return nullptr;
    const Use use = graph_.uses(node).front();
    const bool is_free = use.input != kControlPort && !use.consumer->has(kUnknownOp) &&
                         !is_kept_unfused(*use.consumer);
    return is_free ? use.consumer : nullptr;
  }

  bool joins_a_region(const Node& node) const {
    return std::ranges::any_of(graph_.uses(node), [&](const Use& use) {
      const FusionRole role = role_in(rewriter_.module(), *use.consumer);
      return role == FusionRole::kElementwise || role == FusionRole::kReduction;
    });
  }

  void take_epilogue() {
    const Node* const sum = sole_consumer(*last_);
    if (!sum) return;
    const bool is_first = sum->inputs[0].node == last_;
    const bool is_bias_add = sum->op == "BiasAdd" && is_first && !is_channels_first(*sum);
    if (!is_addition(*sum) && !is_bias_add) return;
    const Value bias = sum->inputs[int{is_first}];
    const std::int64_t columns = last_->outputs[0].shape.back();
    if (columns == kUnknownDim || bias.shape() != Shape{columns}) return;

    const Node* end = sum;
    if (const Node* next = sole_consumer(*sum); next && next->op == "Relu") {
      end = next;
    } else if (const Node* gelu = tanh_gelu_of(graph_, *sum)) {
      end = gelu;
    }
    // There the epilogue costs no launch, and cuBLAS keeps its whole choice of kernels.
    if (joins_a_region(*end)) return;
    if (end != sum) spec_.attrs.emplace("activation", end->op == "Relu" ? "Relu" : "Gelu");
    spec_.inputs.push_back(bias);
    last_ = end;
    saves_a_kernel_ = true;
  }

  void take_final_transpose() {
    std::vector axes = unmoved_axes(last_->output());
    const Node* const next = sole_consumer(*last_);
    const std::optional<Dims> moved = next ? fixed_permutation(*next) : std::nullopt;
    const bool has_bias = spec_.inputs.size() > 2;
    // cuBLASLt writes its rows at even steps, so it could not do both.
    if (moved && !has_bias && moved->back() == axes.back()) {
      axes.assign(moved->begin(), moved->end());
      last_ = next;
      saves_a_kernel_ = true;
    }
    spec_.attrs.emplace("result_axes", axes);
  }

  const Rewriter& rewriter_;
  const Graph& graph_;
  const Node* last_;
  NodeSpec spec_{"_Product"};
  bool saves_a_kernel_ = false;
};

void fuse_gpu_products(Rewriter& rewriter, const PassContext& context) {
  if (context.device == "cpu") return;
  rewriter.for_each_node([&](const Node& node) {
    if (!is_any_of(node, {"MatMul", "BatchMatMulV2"}) || node.has(kUnknownOp) ||
        is_kept_unfused(node))
      return;
    const auto is_matrices = [](const Value& value) { return value.shape().rank() >= 2; };
    const DType dtype = node.outputs[0].dtype;
    if ((dtype != DType::kFloat32 && dtype != DType::kFloat16 && dtype != DType::kBFloat16) ||
        !std::ranges::all_of(node.inputs, is_matrices))
      return;
    const ProductMatch match(rewriter, node);
    if (!match.saves_a_kernel()) return;
    apply_inexact_rule(rewriter, context, match.last(),
                       [&] { return rewriter.add(match.spec()).output(); });
  });
}

}  // namespace

Pass gpu_product_fusion_pass() {
  Pass pass{.name = "gpu_product_fusion",
            .summary = "Has cuBLAS apply a product's transposes, bias and activation.",
            .run = fuse_gpu_products,
            .is_exact = false};
  pass.ops = {"MatMul", "BatchMatMulV2", "Transpose", "BiasAdd", "Relu"};
  return pass;
}

}  // namespace headrace

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "ops/nn/fused_products.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/nn_shapes.h"

namespace headrace {
namespace {

std::vector<Expr> fused_product_formula(const Node& node, const std::vector<Expr>& inputs) {
  const FusedProduct product(node);
  Expr result = inputs[0].builder().op(
      "BatchMatMulV2",
      {in_order(inputs[0], product.factor_axes[0]), in_order(inputs[1], product.factor_axes[1])});
  if (product.has_bias)
    result = activated(result + inputs[FusedProduct::kBias], product.activation);
  return {in_order(result, product.result_axes)};
}

double fused_product_ns(const Node& node) {
  const std::int64_t depth = node.inputs[0].shape()[FusedProduct(node).factor_axes[0].back()];
  return kNsPerMultiplyAdd * static_cast<double>(depth) *
         static_cast<double>(node.outputs[0].shape.num_elements());
}

}  // namespace

Dims matrix_axes(const Node& node, const char* attr) {
  const Dims axes(node.list_attr<std::int64_t>(attr));
  if (axes.size() < 2 || std::ranges::min(axes) < 0)
    reject("{} must list two axes or more, counted from the front", attr);
  transposed_shape(Shape::of_rank(axes.size()), axes);
  return axes;
}

Expr in_order(const Expr& x, const Dims& axes) {
  if (std::ranges::is_sorted(axes)) return x;
  const Expr permutation = x.builder().constant(Tensor::of(std::vector(axes.begin(), axes.end())));
  return x.builder().op("Transpose", {x, permutation});
}

Expr activated(const Expr& x, FusedProduct::Activation activation) {
  using enum FusedProduct::Activation;
  if (activation == kNone) return x;
  if (activation == kRelu) return x.builder().op("Relu", {x});
  const Expr step = x.builder().op("Tanh", {(x + x * x * x * kGeluCubic) * kGeluScale});
  return x * 0.5 * (step + 1);
}

FusedProduct::FusedProduct(const Node& node)
    : factor_axes{matrix_axes(node, "a_axes"), matrix_axes(node, "b_axes")},
      result_axes(matrix_axes(node, "result_axes")),
      has_bias(node.inputs.size() > kBias) {
  if (result_axes.back() != result_axes.size() - 1) reject("result_axes must keep the last axis");
  if (node.inputs.size() > kBias + 1) reject("there cannot be more than one bias");
  const auto& name = node.attr<std::string>("activation");
  const auto* const found = std::ranges::find(kActivationNames, name);
  if (found == kActivationNames.end()) reject("there is no activation '{}'", name);
  activation = static_cast<Activation>(found - kActivationNames.begin());
  if (!has_bias && activation != Activation::kNone) reject("an activation needs a bias");
}

void add_fused_product_op(OpRegistry& ops) {
  ops.add(OpDef("_Product", "a: T, b: T, bias: *Tbias -> output: *")
              .attr("activation", "None")
              .formula(fused_product_formula)
              .cost(fused_product_ns));
}

}  // namespace headrace

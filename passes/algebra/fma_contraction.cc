#include <headrace/analysis.h>
#include <headrace/dtype_sets.h>
#include <headrace/matching.h>
#include <headrace/shape_rules.h>

#include "passes/builtin_passes.h"
#include "passes/support/rounding.h"

namespace headrace {
namespace {

/// No folding comes after this pass, so a constant is negated here.
Value negative_of(Rewriter& rewriter, const PassContext& context, const Value& value) {
  const Tensor* constant = value.constant();
  return constant ? rewriter.constant(computed(rewriter, context, "Neg", {*constant}))
                  : rewriter.add("Neg", {value});
}

/// The bias in a shape that broadcasts as BiasAdd applies it, if BiasAdd's checks are sure to pass.
std::optional<Value> broadcastable_bias(Rewriter& rewriter, const Node& node) {
  const Shape& shape = node.inputs[0].shape();
  const Value& bias = node.inputs[1];
  if (!shape.has_rank() || !bias.shape().is_fully_known()) return std::nullopt;
  const int axis = channel_axis(shape, is_channels_first(node));
  if (bias.shape() != Shape{shape[axis]}) return std::nullopt;
  if (axis == shape.rank() - 1) return bias;
  std::vector<std::int64_t> dims(shape.rank() - axis, 1);
  dims[0] = shape[axis];
  if (bias.constant())
    return rewriter.constant(bias.constant()->reshaped(Shape(Dims(std::span(dims)))));
  return rewriter.add("Reshape", {bias, rewriter.constant(Tensor::of(dims))});
}

Match contract(Rewriter& rewriter, const PassContext& context, const Node& node) {
  const auto is_product = [&](int input) { return node.inputs[input].node->op == "Mul"; };
  const auto is_private = [&](int input) {
    return is_product(input) && rewriter.graph().use_count(*node.inputs[input].node) == 1;
  };
  const int last_input = node.op == "BiasAdd" ? 0 : 1;
  if (!is_product(0) && !is_product(last_input)) return {};
  if (!is_private(0) && !is_private(last_input)) return Decline{"the product has other uses"};
  if (node.op == "Sub" && is_product(0) && is_product(1))
    return Decline{"two equal products would no longer cancel"};

  const int product = is_private(0) ? 0 : 1;
  std::vector<Value> operands = node.inputs[product].node->inputs;
  operands.push_back(node.inputs[1 - product]);
  if (node.op == "BiasAdd") {
    const auto bias = broadcastable_bias(rewriter, node);
    if (!bias) return Decline{"the bias may not fit the channels"};
    operands[2] = *bias;
  } else if (node.op == "Sub") {
    const int factor = operands[1].constant() ? 1 : 0;
    Value& subtracted = operands[product == 0 ? 2 : factor];
    subtracted = negative_of(rewriter, context, subtracted);
  }
  return rewriter.add("_MulAdd", operands);
}

void contract_products(Rewriter& rewriter, const PassContext& context) {
  if (!may_have_op(rewriter.graph(), {"Mul"})) return;
  rewriter.for_each_node([&](const Node& node) {
    if ((is_addition(node) || is_any_of(node, {"Sub", "BiasAdd"})) &&
        contains(kFloats, node.outputs[0].dtype))
      apply_inexact_rule(rewriter, context, node,
                         [&] { return contract(rewriter, context, node); });
  });
}

}  // namespace

Pass fma_contraction_pass() {
  Pass pass{.name = "fma_contraction",
            .summary = "Turns a product and the sum that it feeds into one op, which rounds once.",
            .run = contract_products,
            .is_exact = false};
  pass.growth = Growth::kComputesConstants;
  return pass;
}

}  // namespace headrace

#include <algorithm>

#include <headrace/builder.h>
#include <headrace/shape_rules.h>

#include "core/fail.h"
#include "ops/nn/attention.h"
#include "ops/nn/fused_products.h"
#include "ops/shapes/nn_shapes.h"

namespace headrace {
namespace {

Expr after_step(const Expr& scores, Attention::Step step, std::span<const Expr> operands) {
  using enum Attention::Step;
  Builder& builder = scores.builder();
  if (step == kKeepIf) return builder.op("SelectV2", {operands[0], scores, operands[1]});
  if (step == kReplaceIf) return builder.op("SelectV2", {operands[0], operands[1], scores});
  if (step == kReplaceNan)
    return builder.op("SelectV2", {builder.op("IsNan", {scores}), operands[0], scores});
  if (step == kSoftmax) return builder.op("Softmax", {scores});
  return builder.op(std::string(Attention::kStepNames[static_cast<int>(step)]),
                    {scores, operands[0]});
}

std::vector<Expr> attention_formula(const Node& node, const std::vector<Expr>& inputs) {
  const Attention attention(node);
  Builder& builder = inputs[0].builder();
  const auto matrices = [&](int input) {
    return in_order(inputs[input], attention.input_axes[input]);
  };
  const Expr scores = after_steps(
      attention,
      builder.op("BatchMatMulV2", {matrices(Attention::kQueries), matrices(Attention::kKeys)}),
      std::span(inputs).subspan(Attention::kFirstOperand));
  return {in_order(builder.op("BatchMatMulV2", {scores, matrices(Attention::kValues)}),
                   attention.result_axes)};
}

double attention_ns(const Node& node) {
  const Dims axes = Attention(node).input_axes[Attention::kValues];
  const std::int64_t keys = node.inputs[Attention::kValues].shape()[axes[axes.size() - 2]];
  return 3 * kNsPerMultiplyAdd * static_cast<double>(keys) *
         static_cast<double>(node.outputs[0].shape.num_elements());
}

}  // namespace

Expr after_steps(const Attention& attention, Expr scores, std::span<const Expr> operands) {
  for (const Attention::Step step : attention.steps) {
    scores = after_step(scores, step, operands);
    operands = operands.subspan(Attention::operand_count(step));
  }
  return scores;
}

Attention::Attention(const Node& node)
    : input_axes{matrix_axes(node, "query_axes"), matrix_axes(node, "key_axes"),
                 matrix_axes(node, "value_axes")},
      result_axes(matrix_axes(node, "result_axes")) {
  if (result_axes.back() != result_axes.size() - 1) reject("result_axes must keep the last axis");
  std::vector<DType> dtypes(kFirstOperand, DType::kFloat32);
  for (const std::string& name : node.list_attr<std::string>("steps")) {
    const auto* const found = std::ranges::find(kStepNames, name);
    if (found == kStepNames.end()) reject("there is no step '{}'", name);
    steps.push_back(static_cast<Step>(found - kStepNames.begin()));
    if (operand_count(steps.back()) == 2) dtypes.push_back(DType::kBool);
    if (operand_count(steps.back()) > 0) dtypes.push_back(DType::kFloat32);
  }
  if (std::ranges::count(steps, Step::kSoftmax) != 1) reject("one step must be a Softmax");
  if (!std::ranges::equal(dtypes, node.inputs, {}, {}, &Value::dtype))
    reject("its operands do not fit its steps");
}

void add_attention_op(OpRegistry& ops) {
  ops.add(
      OpDef("_Attention",
            "queries: float32, keys: float32, values: float32, operands: *Toperands -> output: *")
          .formula(attention_formula)
          .cost(attention_ns));
}

}  // namespace headrace

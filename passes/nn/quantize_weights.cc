#include <algorithm>
#include <cmath>

#include <headrace/matching.h>

#include "passes/builtin_passes.h"

namespace headrace {
namespace {

/// Symmetric, with a scale for each column.
struct QuantizedMatrix {
  QuantizedMatrix(const Tensor& matrix, bool is_transposed) {
    constexpr float kLargestByte = 127;
    const std::int64_t rows = matrix.shape()[int{is_transposed}];
    const std::int64_t cols = matrix.shape()[int{!is_transposed}];
    const std::span from = matrix.values<float>();
    const auto at = [&](std::int64_t row, std::int64_t col) {
      return from[is_transposed ? col * rows + row : row * cols + col];
    };
    scales = Tensor::zeros(DType::kFloat32, {cols});
    const std::span steps = scales.mutable_values<float>();
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t col = 0; col < cols; ++col)
        steps[col] = std::max(steps[col], std::abs(at(row, col)) / kLargestByte);
    }
    std::ranges::replace_if(steps, [](float step) { return !std::isnormal(step); }, 1);
    bytes = Tensor(DType::kInt8, {rows, cols});
    std::int8_t* to = bytes.mutable_values<std::int8_t>().data();
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t col = 0; col < cols; ++col)
        *to++ = static_cast<std::int8_t>(std::rint(at(row, col) / steps[col]));
    }
  }

  Tensor bytes;
  Tensor scales;
};

Match quantize_product(Rewriter& rewriter, const PassContext& context, const Node& node) {
  constexpr std::int64_t kMostTerms = 1 << 16;  // of up to 255 * 127 each, in an int32
  const bool is_batched = node.op != "MatMul";
  const bool is_transposed = node.attr<bool>(is_batched ? "adj_y" : "transpose_b");
  const Tensor* const weights = node.inputs[1].constant();
  if (!weights || weights->rank() != 2) return {};
  if (weights->size() < context.option<std::int64_t>("min_elements"))
    return Decline{"its weights are fewer than min_elements"};
  if (node.attr<bool>(is_batched ? "adj_x" : "transpose_a"))
    return Decline{"its first factor is transposed"};
  if (weights->shape()[int{is_transposed}] > kMostTerms) return Decline{"its sums could overflow"};
  if (!is_all_finite(*weights)) return Decline{"its weights are not finite"};

  const QuantizedMatrix matrix(*weights, is_transposed);
  const Node& input = rewriter.add({"_DynamicQuantize", {node.inputs[0]}});
  const Value sums = rewriter.add(
      "_IntegerMatMul", {input.output(0), rewriter.constant(matrix.bytes), input.output(2),
                         rewriter.constant(Tensor::scalar(std::int8_t{0}))});
  const Value scales = rewriter.add("Mul", {input.output(1), rewriter.constant(matrix.scales)});
  return rewriter.add("Mul", {rewriter.add("Cast", {sums}, {{"DstT", DType::kFloat32}}), scales});
}

void quantize_weights(Rewriter& rewriter, const PassContext& context) {
  rewriter.for_each_node([&](const Node& node) {
    // Whoever asks for this pass accepts its error, so the guards of inexact rules do not apply.
    if (is_any_of(node, {"MatMul", "BatchMatMulV2"}) && node.outputs[0].dtype == DType::kFloat32)
      apply_rule(rewriter, node, [&] { return quantize_product(rewriter, context, node); });
  });
}

}  // namespace

Pass quantize_weights_pass() {
  return {.name = "quantize_weights",
          .summary = "Stores the constant matrix of a product as int8, and multiplies in integers.",
          .run = quantize_weights,
          .options = {{"min_elements", 4096}},
          .is_exact = false};
}

}  // namespace headrace

#include "formats/onnx/import/lowerings.h"
#include "formats/onnx/import/ops/products.h"

namespace headrace::onnx::importing {
namespace {

Expr zero_point_of(Source& node, int input, DType dtype) {
  const std::optional<Expr> given = node.optional(input);
  return given ? *given : node.builder().constant(Tensor::zeros(dtype, {}));
}

Attrs scale_layout(Source& node) {
  return {{"axis", node.integer("axis", 1)}, {"block_size", node.integer("block_size", 0)}};
}

Outputs lower_quantize(Source& node) {
  node.ignore("saturate");  // only for 8-bit floats
  const Expr zero = zero_point_of(node, 2, node.dtype("output_dtype", DType::kUInt8));
  const DType precision =
      node.dtype("precision", contains(kInts, node[1].dtype()) ? DType::kFloat32 : node[1].dtype());
  return op("_Quantize", {cast_to(node[0], precision), cast_to(node[1], precision), zero},
            scale_layout(node));
}

Outputs lower_dequantize(Source& node) {
  const DType dtype = node.dtype("output_dtype", node[1].dtype());
  const Expr scale = cast_to(node[1], dtype == node[1].dtype() ? dtype : DType::kFloat32);
  return cast_to(op("_Dequantize", {node[0], scale, zero_point_of(node, 2, node[0].dtype())},
                    scale_layout(node)),
                 dtype);
}

Outputs lower_integer_matmul(Source& node) {
  const Expr a = node[0];
  const Expr b = node[1];
  const Expr a_zero = zero_point_of(node, 2, a.dtype());
  const Expr b_zero = zero_point_of(node, 3, b.dtype());
  const bool has_one_zero = a_zero.shape().num_elements() == 1;
  if (has_one_zero && b.shape().rank() == 2) return op("_IntegerMatMul", {a, b, a_zero, b_zero});
  const auto centred = [](const Expr& x, const Expr& zero) {
    return cast_to(x, DType::kInt32) - cast_to(zero, DType::kInt32);
  };
  return matmul(centred(a, !has_one_zero && rank_of(a_zero) == 1 ? unsqueeze(a_zero, 1) : a_zero),
                centred(b, b_zero));
}

// The QLinear ops are their real op between a dequantization and a quantization.

/// Of the input at `first`, whose scale and zero point follow it.
Expr dequantized_operand(Source& node, int first, std::int64_t axis) {
  const Expr scale = cast_to(node[first + 1], DType::kFloat32);
  if (scale.shape().rank() <= 1)
    return op("_Dequantize", {node[first], scale, node[first + 2]}, {{"axis", axis}});
  return (cast_to(node[first], DType::kFloat32) - cast_to(node[first + 2], DType::kFloat32)) *
         scale;
}

Expr quantized_result(Source& node, const Expr& real, std::int64_t axis) {
  return op("_Quantize", {real, cast_to(node[6], DType::kFloat32), node[7]}, {{"axis", axis}});
}

Outputs lower_linear_convolution(Source& node) {
  std::optional<Expr> bias = node.optional(8);
  if (bias)
    bias =
        op("_Dequantize", {*bias, as_scalar(node[1]) * node[4], zero_like(*bias)}, {{"axis", 0}});
  return quantized_result(
      node, convolved(node, dequantized_operand(node, 0, 1), dequantized_operand(node, 3, 0), bias),
      1);
}

}  // namespace

void add_quantized_lowerings(Lowerings& table) {
  table.add("QuantizeLinear", lower_quantize);
  table.add("DequantizeLinear", lower_dequantize);
  table.add("DynamicQuantizeLinear", [](Source& node) {
    const Expr quantized = op("_DynamicQuantize", {node[0]});
    return Outputs{quantized, quantized[1], quantized[2]};
  });
  table.add("MatMulInteger", lower_integer_matmul);
  table.add("ConvInteger", [](Source& node) {
    return convolved_bytes(node, node[0], node[1],
                           as_scalar(zero_point_of(node, 2, node[0].dtype())),
                           zero_point_of(node, 3, node[1].dtype()));
  });
  table.add("QLinearConv", lower_linear_convolution);
  table.add("QLinearMatMul", [](Source& node) {
    return quantized_result(
        node, matmul(dequantized_operand(node, 0, -2), dequantized_operand(node, 3, -1)), -2);
  });
}

}  // namespace headrace::onnx::importing

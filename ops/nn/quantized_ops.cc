#include "ops/shapes/indices.h"
#include "ops/shapes/nn_shapes.h"
#include "ops/shapes/schemas.h"

// Linear quantization as ONNX defines it: a real number is (integer - zero point) * scale. A scale
// is for the whole tensor, for each position along `axis`, or for each block along it.
namespace headrace {
namespace {

Shape integer_product_shape(const Node& node) {
  Shape shape = node.inputs[0].shape();
  require_least_rank(shape, 1, "the first factor");
  const Shape matrix = matmul_shape({1, shape.has_rank() ? shape.back() : kUnknownDim}, false,
                                    node.inputs[1].shape(), false);
  if (shape.has_rank()) shape.back() = matrix[1];
  return shape;
}

}  // namespace

void add_quantized_ops(OpRegistry& ops) {
  const auto conversion = [](const char* name, const char* signature, unsigned traits) {
    return OpDef(name, signature, traits)
        .attr("axis", 1)
        .attr("block_size", 0)
        .shape(first_input_shape);
  };
  ops.add(conversion("_Quantize", "x: T, scale: T, zero_point: Tq -> y: Tq", 0));
  ops.add(conversion("_Dequantize", "x: Tq, scale: T, zero_point: Tq -> y: T", kUnpacks));
  ops.add(OpDef("_DynamicQuantize", "x: T -> y: uint8, scale: T, zero_point: uint8")
              .shapes([](const Node& node) {
                return std::vector{node.inputs[0].shape(), Shape(), Shape()};
              })
              .sensitivity(at_a_step));
  // The first factor has one zero point. The second has one, or one for each column or filter.
  ops.add(
      OpDef("_IntegerMatMul", "a: Ta, b: Tb, a_zero_point: Ta, b_zero_point: Tb -> product: int32")
          .shape(integer_product_shape)
          .cost([](const Node& node) {
            return kNsPerMultiplyAdd / 3 *
                   static_cast<double>(node.inputs[0].shape().num_elements()) *
                   static_cast<double>(node.inputs[1].shape()[1]);
          }));
  ops.add(
      OpDef("_IntegerConv2D",
            "input: Ta, filter: Tb, input_zero_point: Ta, filter_zero_point: Tb -> output: int32")
          .attr("data_format", "NHWC")
          .attr("dilations", std::vector{1, 1, 1, 1})
          .attr("explicit_paddings", Attr::List())
          .shape([](const Node& node) {
            const Window window(node);
            return window.convolve(node.inputs[0].shape(), node.inputs[1].shape())
                .output_shape(window.channels_first());
          }));
}

}  // namespace headrace

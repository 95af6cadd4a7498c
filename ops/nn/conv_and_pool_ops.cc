#include "ops/shapes/nn_shapes.h"
#include "ops/shapes/schemas.h"

// Convolutions, pools and their gradients.
namespace headrace {
namespace {

Shape convolved_shape(const Node& node) {
  const Window window(node);
  return window.convolve(node.inputs[0].shape(), node.inputs[1].shape())
      .output_shape(window.channels_first());
}

/// Each pixel of the convolution's output takes all the weights once.
double convolution_cost(const Node& node, const Shape& filter, const Shape& output) {
  const auto pixels = static_cast<double>(
      Shape{output[0], output[2], output[is_channels_first(node) ? 3 : 1]}.num_elements());
  const double ns = node.op.starts_with("Depthwise") ? 3 * kNsPerMultiplyAdd : kNsPerMultiplyAdd;
  return ns * pixels * static_cast<double>(filter.num_elements());
}

Shape input_gradient_shape(const Node& node) {
  const Window window(node);
  const Tensor* sizes = node.inputs[0].constant();
  const Shape& filter = node.inputs[1].shape();
  const Shape& gradient = node.inputs[2].shape();
  Shape input =
      sizes ? window.stated_input(*sizes, filter, gradient) : computed_shape(node.inputs[0]);
  if (input.rank() != 4) input = Shape::of_rank(4);
  window.check_gradient(window.convolve(input, filter), gradient);
  return input;
}

Shape stated_if_constant(const Value& sizes) {
  return sizes.constant() ? stated_image_shape(*sizes.constant()) : Shape::of_rank(4);
}

Shape filter_gradient_shape(const Node& node) {
  const Window window(node);
  Shape filter = stated_if_constant(node.inputs[1]);
  window.check_gradient(window.convolve(node.inputs[0].shape(), filter), node.inputs[2].shape());
  return filter;
}

Shape pooled_shape(const Node& node) {
  Window window(node);
  const Shape& input = node.inputs[0].shape();
  if (!window.has_sizes()) {
    const Tensor* size = node.inputs[node.inputs.size() - 2].constant();
    const Tensor* strides = node.inputs.back().constant();
    if (!size || !strides) return Shape::of_rank(4);
    window = window.with_sizes(*size, *strides);
  }
  return window.pool(input).output_shape(window.channels_first());
}

Shape unpooled_shape(const Node& node) {
  return node.inputs[0].shape().merged_with(Shape::of_rank(4));
}

OpDef convolution_op(const std::string& name, std::string_view signature) {
  OpDef def(name, signature);
  def.attr("data_format", "NHWC")
      .attr("dilations", std::vector{1, 1, 1, 1})
      .attr("explicit_paddings", Attr::List());
  if (name.starts_with("Conv2D")) def.attr("use_cudnn_on_gpu", true);
  return def;
}

OpDef pool_op(const std::string& name, std::string_view signature) {
  OpDef def(name, signature);
  def.attr("data_format", "NHWC");
  if (name == "MaxPool" || name == "MaxPoolGrad") def.attr("explicit_paddings", Attr::List());
  return def;
}

}  // namespace

void add_window_ops(OpRegistry& ops) {
  for (const std::string name : {"Conv2D", "DepthwiseConv2dNative"}) {
    ops.add(convolution_op(name, "input: T, filter: T -> output: T")
                .shape(convolved_shape)
                .cost([](const Node& node) {
                  return convolution_cost(node, node.inputs[1].shape(), node.outputs[0].shape);
                })
                .fuses_as(FusionRole::kProduct));
    ops.add(convolution_op(name + "BackpropInput",
                           "input_sizes: int32, filter: T, out_backprop: T -> output: T")
                .shape(input_gradient_shape)
                .cost([](const Node& node) {
                  return convolution_cost(node, node.inputs[1].shape(), node.inputs[2].shape());
                }));
    ops.add(convolution_op(name + "BackpropFilter",
                           "input: T, filter_sizes: int32, out_backprop: T -> output: T")
                .shape(filter_gradient_shape)
                .cost([](const Node& node) {
                  return convolution_cost(node, node.outputs[0].shape, node.inputs[2].shape());
                }));
  }
  ops.add(pool_op("MaxPool", "input: T -> output: T").shape(pooled_shape));
  ops.add(pool_op("MaxPoolV2", "input: T, ksize: int32, strides: int32 -> output: T")
              .shape(pooled_shape));
  ops.add(pool_op("AvgPool", "value: T -> output: T").shape(pooled_shape));
  ops.add(pool_op("MaxPoolGrad", "orig_input: T, orig_output: T, grad: T -> output: T")
              .shape(unpooled_shape));
  ops.add(
      pool_op("MaxPoolGradV2",
              "orig_input: T, orig_output: T, grad: T, ksize: int32, strides: int32 -> output: T")
          .shape(unpooled_shape));
  ops.add(pool_op("MaxPoolGradGrad", "orig_input: T, orig_output: T, grad: T -> output: T")
              .shape(pooled_shape));
  ops.add(
      pool_op("MaxPoolGradGradV2",
              "orig_input: T, orig_output: T, grad: T, ksize: int32, strides: int32 -> output: T")
          .shape(pooled_shape));
  ops.add(pool_op("AvgPoolGrad", "orig_input_shape: int32, grad: T -> output: T")
              .shape([](const Node& node) { return stated_if_constant(node.inputs[0]); }));
}

}  // namespace headrace

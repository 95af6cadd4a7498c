#include "ops/gradients/window_maxima.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

// Ops that find where the maximum of each window lies, and their gradients.
namespace headrace {
namespace {

/// The window of `op`, whose attribute `name` is the node's `own_name`.
Window window_as_in(const char* op, const Node& node, const char* name, const char* own_name) {
  position_of_choice(node, "padding", {"SAME", "VALID"});
  return Window(Node{.op = op,
                     .attrs = {{"data_format", "NHWC"},
                               {"padding", node.attr<std::string>("padding")},
                               {"strides", node.list_attr<std::int64_t>("strides")},
                               {name, node.list_attr<std::int64_t>(own_name)}}});
}

Shape argmax_pooled_shape(const Node& node) {
  return argmax_pool_window(node).pool(node.inputs[0].shape()).output_shape(false);
}

ImageSweep dilation_sweep(const Node& node) {
  return DilationWindow(node).dilate(node.inputs[0].shape(), node.inputs[1].shape());
}

}  // namespace

Window argmax_pool_window(const Node& node) {
  return window_as_in("MaxPool", node, "ksize", "ksize");
}

DilationWindow::DilationWindow(const Node& node)
    : window_(window_as_in("DepthwiseConv2dNative", node, "dilations", "rates")) {}

ImageSweep DilationWindow::dilate(const Shape& input, const Shape& filter) const {
  require_rank(filter, 3, "the filter");
  return window_.convolve(input, chained_shape(filter.merged_with(Shape::of_rank(3)), {1}));
}

void add_window_maximum_ops(OpRegistry& ops) {
  const auto pool = [](const char* name, const char* signature) {
    return OpDef(name, signature).attr("include_batch_in_index", false);
  };
  ops.add(pool("MaxPoolWithArgmax", "input: T -> output: T, argmax: Targmax")
              .attr("Targmax", DType::kInt64)
              .shapes([](const Node& node) { return std::vector(2, argmax_pooled_shape(node)); })
              .sensitivity(at_a_step));
  constexpr const char* kRouted = "input: T, grad: T, argmax: Targmax -> output: T";
  ops.add(pool("MaxPoolGradWithArgmax", kRouted).shape([](const Node& node) {
    return argmax_pool_window(node).pool(node.inputs[0].shape()).input_shape(false);
  }));
  ops.add(pool("MaxPoolGradGradWithArgmax", kRouted).shape(argmax_pooled_shape));

  ops.add(OpDef("Dilation2D", "input: T, filter: T -> output: T").shape([](const Node& node) {
    return dilation_sweep(node).output_shape(false);
  }));
  ops.add(OpDef("Dilation2DBackpropInput", "input: T, filter: T, out_backprop: T -> in_backprop: T")
              .shape([](const Node& node) { return dilation_sweep(node).input_shape(false); }));
  ops.add(OpDef("Dilation2DBackpropFilter",
                "input: T, filter: T, out_backprop: T -> filter_backprop: T")
              .shape([](const Node& node) {
                const ImageSweep sweep = dilation_sweep(node);
                return Shape{sweep.rows.taps, sweep.cols.taps, sweep.output_channels};
              }));
}

}  // namespace headrace

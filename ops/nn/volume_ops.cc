#include "core/fail.h"
#include "ops/nn/volumes.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

// Convolutions and pools in three dimensions.
namespace headrace {
namespace {

Window window_of_volume(const Node& node, bool channels_first, bool is_for_depth) {
  const auto& padding = node.attr<std::string>("padding");
  if (padding != "SAME" && padding != "VALID") reject("padding '{}' is not SAME or VALID", padding);
  const bool is_pool = node.op.find("Pool") != std::string::npos;
  Node flat{.op = is_pool ? "MaxPool" : "Conv2D",
            .attrs = {{"data_format", "NHWC"}, {"padding", padding}}};
  for (const char* name : {"strides", is_pool ? "ksize" : "dilations"}) {
    auto given = node.list_attr<std::int64_t>(name);
    if (given.size() != 5) reject("{} must be five numbers", name);
    if (channels_first) std::rotate(given.begin() + 1, given.begin() + 2, given.end());
    flat.attrs.emplace(name, std::vector{given[0], given[is_for_depth ? 1 : 2],
                                         is_for_depth ? 1 : given[3], given[4]});
  }
  return Window(flat);
}

Shape as_volume(const Shape& shape, std::string_view what) {
  require_rank(shape, 5, what);
  return shape.has_rank() ? shape : Shape::of_rank(5);
}

Shape convolved_volume(const Node& node) {
  const VolumeWindow window(node);
  return window.output_shape(window.convolve(node.inputs[0].shape(), node.inputs[1].shape()));
}

Shape pooled_volume(const Node& node) {
  const VolumeWindow window(node);
  return window.output_shape(window.pool(node.inputs[0].shape()));
}

/// Each element of the convolution's output takes the weights of its channel once.
double volume_cost(const Shape& filter, const Shape& output) {
  return kNsPerMultiplyAdd * static_cast<double>(output.num_elements()) *
         static_cast<double>(sub_shape(filter, 0, 4).num_elements());
}

}  // namespace

VolumeWindow::VolumeWindow(const Node& node)
    : channels_first_(position_of_choice(node, "data_format", {"NDHWC", "NCDHW"}) == 1),
      depth_(window_of_volume(node, channels_first_, true)),
      planes_(window_of_volume(node, channels_first_, false)) {}

Shape VolumeWindow::with_channels_last(const Shape& input) const {
  const Shape shape = as_volume(input, "the input");
  return channels_first_ ? transposed_shape(shape, {0, 2, 3, 4, 1}) : shape;
}

Shape VolumeWindow::output_shape(const VolumeSweep& sweep) const {
  const Shape shape = sweep.output_shape();
  return channels_first_ ? transposed_shape(shape, {0, 4, 1, 2, 3}) : shape;
}

void VolumeWindow::check_gradient(const VolumeSweep& sweep, const Shape& gradient) const {
  const Shape output = output_shape(sweep);
  if (!output.is_compatible_with(gradient))
    reject("the output has shape {}, but is given as {}", to_string(output), to_string(gradient));
}

VolumeSweep VolumeWindow::convolve(const Shape& input, const Shape& filter) const {
  const Shape x = with_channels_last(input);
  const Shape w = as_volume(filter, "the filter");
  return {depth_.convolve({x[0], x[1], 1, 1}, {w[0], 1, 1, 1}).rows,
          planes_.convolve({x[0], x[2], x[3], x[4]}, sub_shape(w, 1, 5))};
}

VolumeSweep VolumeWindow::pool(const Shape& input) const {
  const Shape x = with_channels_last(input);
  return {depth_.pool({x[0], x[1], 1, 1}).rows, planes_.pool({x[0], x[2], x[3], x[4]})};
}

void add_volume_ops(OpRegistry& ops) {
  const auto convolution = [](const char* name, const char* signature) {
    return OpDef(name, signature)
        .attr("data_format", "NDHWC")
        .attr("dilations", std::vector{1, 1, 1, 1, 1});
  };
  ops.add(convolution("Conv3D", "input: T, filter: T -> output: T")
              .shape(convolved_volume)
              .cost([](const Node& node) {
                return volume_cost(node.inputs[1].shape(), node.outputs[0].shape);
              }));
  ops.add(
      convolution("Conv3DBackpropInputV2",
                  "input_sizes: Tshape, filter: T, out_backprop: T -> output: T")
          .shape([](const Node& node) { return as_volume(listed_shape(node, 0), "the result"); })
          .cost([](const Node& node) {
            return volume_cost(node.inputs[1].shape(), node.inputs[2].shape());
          }));
  ops.add(
      convolution("Conv3DBackpropFilterV2",
                  "input: T, filter_sizes: int32, out_backprop: T -> output: T")
          .shape([](const Node& node) { return as_volume(listed_shape(node, 1), "the result"); })
          .cost([](const Node& node) {
            return volume_cost(node.outputs[0].shape, node.inputs[2].shape());
          }));
  const auto pool = [](const char* name, const char* signature) {
    return OpDef(name, signature).attr("data_format", "NDHWC");
  };
  for (const char* name : {"MaxPool3D", "AvgPool3D"})
    ops.add(pool(name, "input: T -> output: T").shape(pooled_volume));
  ops.add(
      pool("AvgPool3DGrad", "orig_input_shape: int32, grad: T -> output: T")
          .shape([](const Node& node) { return as_volume(listed_shape(node, 0), "the result"); }));
  ops.add(
      pool("MaxPool3DGrad", "orig_input: TInput, orig_output: TInput, grad: T -> output: T")
          .shape([](const Node& node) { return as_volume(node.inputs[0].shape(), "the input"); }));
  ops.add(pool("MaxPool3DGradGrad", "orig_input: T, orig_output: T, grad: T -> output: T")
              .shape(pooled_volume));
}

}  // namespace headrace

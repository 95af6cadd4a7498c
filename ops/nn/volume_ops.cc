#include "core/fail.h"
#include "ops/nn/volumes.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

// Convolutions and pools in three dimensions.
namespace headrace {
namespace {

Window window_of_volume(const Node& node, bool is_for_depth) {
  if (node.attr<std::string>("data_format") != "NDHWC")
    fail(ErrorCode::kUnimplemented, "its data_format must be NDHWC");
  const auto& padding = node.attr<std::string>("padding");
  if (padding != "SAME" && padding != "VALID") reject("padding '{}' is not SAME or VALID", padding);
  const bool is_pool = node.op.find("Pool") != std::string::npos;
  Node flat{.op = is_pool ? "MaxPool" : "Conv2D",
            .attrs = {{"data_format", "NHWC"}, {"padding", padding}}};
  for (const char* name : {"strides", is_pool ? "ksize" : "dilations"}) {
    const auto given = node.list_attr<std::int64_t>(name);
    if (given.size() != 5) reject("{} must be five numbers", name);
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
  return VolumeWindow(node).convolve(node.inputs[0].shape(), node.inputs[1].shape()).output_shape();
}

double volume_cost(const Shape& filter, const Shape& output) {
  return kNsPerMultiplyAdd * static_cast<double>(sub_shape(output, 0, 4).num_elements()) *
         static_cast<double>(filter.num_elements());
}

}  // namespace

VolumeWindow::VolumeWindow(const Node& node)
    : depth_(window_of_volume(node, true)), planes_(window_of_volume(node, false)) {}

VolumeSweep VolumeWindow::convolve(const Shape& input, const Shape& filter) const {
  const Shape x = as_volume(input, "the input");
  const Shape w = as_volume(filter, "the filter");
  return {depth_.convolve({x[0], x[1], 1, 1}, {w[0], 1, 1, 1}).rows,
          planes_.convolve({x[0], x[2], x[3], x[4]}, sub_shape(w, 1, 5))};
}

VolumeSweep VolumeWindow::pool(const Shape& input) const {
  const Shape x = as_volume(input, "the input");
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
          .shape([](const Node& node) { return as_volume(listed_shape(node, 0), "the result"); }));
  for (const char* name : {"MaxPool3D", "AvgPool3D"}) {
    ops.add(OpDef(name, "input: T -> output: T")
                .attr("data_format", "NDHWC")
                .shape([](const Node& node) {
                  return VolumeWindow(node).pool(node.inputs[0].shape()).output_shape();
                }));
  }
}

}  // namespace headrace

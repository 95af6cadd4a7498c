#include <cmath>

#include "core/fail.h"
#include "ops/nn/resampling.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

std::int64_t scaled_size(double size) {
  if (std::isnan(size) || size < 0 || size >= 0x1p62)
    reject("an axis cannot be resized to {}", size);
  return static_cast<std::int64_t>(size);
}

Shape resampled_shape(const Node& node) {
  const Resampling resampling(node);
  Shape shape = node.inputs[0].shape();
  if (!shape.has_rank()) return shape;
  const Tensor* scales = node.inputs[2].constant();
  const Shape sizes = listed_shape(node, 3);
  if (!scales || !sizes.has_rank()) {
    for (const std::int64_t axis : resampling.axes_of(shape.rank())) shape[axis] = kUnknownDim;
    return shape;
  }
  for (const auto& step : resampling.plan(shape, listed_numbers(*scales), sizes))
    shape[step.axis] = step.output;
  return shape;
}

}  // namespace

Interpolation interpolation_of(const Node& node) {
  return choice_attr<Interpolation>(node, "mode", {"nearest", "linear", "cubic"});
}

Resampling::Resampling(const Node& node)
    : axes(node.list_attr<std::int64_t>("axes")),
      interpolation(interpolation_of(node)),
      coordinates(choice_attr<Coordinates>(
          node, "coordinate_transformation_mode",
          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
           "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
      rounding(choice_attr<Rounding>(node, "nearest_mode",
                                     {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
      aspect(choice_attr<Aspect>(node, "keep_aspect_ratio_policy",
                                 {"stretch", "not_larger", "not_smaller"})),
      cubic_coefficient(node.attr<float>("cubic_coeff_a")),
      extrapolation_value(node.attr<float>("extrapolation_value")),
      excludes_outside(node.attr<bool>("exclude_outside")),
      antialiases(node.attr<bool>("antialias")) {}

Dims Resampling::axes_of(int rank) const {
  Dims listed;
  for (const std::int64_t axis : axes) listed.push_back(normalize_axis(axis, rank));
  for (int axis = 0; axis < rank && axes.empty(); ++axis) listed.push_back(axis);
  axis_mask(listed, rank);
  return listed;
}

std::vector<Resampling::Axis> Resampling::plan(const Shape& input,
                                               const std::vector<double>& scales,
                                               const Dims& sizes) const {
  const Dims listed = axes_of(input.rank());
  if (std::ssize(scales) + sizes.size() != listed.size() || (!scales.empty() && !sizes.empty())) {
    reject("it needs either a scale or a size for each of {} axes, but has {} and {}",
           listed.size(), scales.size(), sizes.size());
  }
  std::vector<Axis> steps;
  for (int i = 0; i < listed.size(); ++i) {
    Axis& step = steps.emplace_back(static_cast<int>(listed[i]), input[listed[i]], kUnknownDim, 1);
    if (scales.empty()) {
      step.output = sizes[i];
      if (step.input > 0)
        step.scale = static_cast<double>(step.output) / static_cast<double>(step.input);
      continue;
    }
    step.scale = scales[i];
    if (!(step.scale > 0)) reject("the scale {} is not positive", step.scale);
    // In float, as exporters mean it: 0.7 of 10 is then 7.
    if (step.input >= 0) {
      step.output =
          step.scale == 1
              ? step.input
              : scaled_size(static_cast<float>(step.scale) * static_cast<float>(step.input));
    }
  }
  if (aspect == Aspect::kStretch || sizes.empty()) return steps;
  const bool is_known = std::ranges::none_of(
      steps, [](const Axis& step) { return step.input < 0 || step.output < 0; });
  const auto [least, most] = std::ranges::minmax(steps, {}, &Axis::scale);
  for (Axis& step : steps) {
    step.scale = aspect == Aspect::kNotLarger ? least.scale : most.scale;
    step.output =
        is_known ? scaled_size(step.scale * static_cast<double>(step.input) + 0.5) : kUnknownDim;
  }
  return steps;
}

std::vector<double> listed_numbers(const Tensor& vector) {
  if (vector.size() > std::int64_t{2} * kMaxRank) reject("{} numbers are too many", vector.size());
  return as_doubles(vector);
}

Shape grid_sampled_shape(const Shape& input, const Shape& grid) {
  if (!input.has_rank() || !grid.has_rank()) return same_rank(input.has_rank() ? input : grid);
  require_least_rank(input, 3, "the input");
  Shape expected = Shape::of_rank(input.rank());
  expected[0] = input[0];
  expected.back() = input.rank() - 2;
  if (!grid.is_compatible_with(expected))
    reject("a grid of shape {} does not fit an input of {}", to_string(grid), to_string(input));
  Shape shape = grid.merged_with(expected);
  shape.back() = input.back();
  return shape;
}

Shape aligned_regions_shape(const Node& node, const Shape& images, const Shape& boxes) {
  require_rank(images, 4, "the images");
  const Shape bins = filled_shape(
      {node.attr<std::int64_t>("output_height"), node.attr<std::int64_t>("output_width")});
  return {boxes.merged_with({kUnknownDim, 4})[0], bins[0], bins[1],
          images.has_rank() ? images[3] : kUnknownDim};
}

void add_resampling_ops(OpRegistry& ops) {
  ops.add(OpDef("_Resize", "x: T, roi: float32, scales: float32, sizes: int64 -> y: T")
              .attr("axes", Attr::List())
              .attr("mode", "nearest")
              .attr("coordinate_transformation_mode", "half_pixel")
              .attr("nearest_mode", "round_prefer_floor")
              .attr("keep_aspect_ratio_policy", "stretch")
              .attr("cubic_coeff_a", -0.75)
              .attr("extrapolation_value", 0.0)
              .attr("exclude_outside", false)
              .attr("antialias", false)
              .shape(resampled_shape)
              .sensitivity([](const Node& /*node*/, int input) {
                return input == 0 ? Sensitivity::kSmooth : Sensitivity::kStep;
              }));
  ops.add(OpDef("_GridSample", "x: T, grid: Tgrid -> y: T")
              .attr("mode", "linear")
              .attr("padding_mode", "zeros")
              .attr("align_corners", false)
              .shape([](const Node& node) {
                return grid_sampled_shape(node.inputs[0].shape(), node.inputs[1].shape());
              })
              .sensitivity([](const Node& node, int input) {
                return input == 1 && node.attr<std::string>("mode") == "nearest"
                           ? Sensitivity::kStep
                           : Sensitivity::kSmooth;
              }));
  ops.add(OpDef("_RoiAlign", "images: T, boxes: T, batch_indices: int64 -> y: T")
              .attr("mode", "avg")
              .attr("coordinate_transformation_mode", "half_pixel")
              .attr("output_height", 1)
              .attr("output_width", 1)
              .attr("sampling_ratio", 0)
              .attr("spatial_scale", 1.0)
              .shape([](const Node& node) {
                return aligned_regions_shape(node, node.inputs[0].shape(), node.inputs[1].shape());
              })
              .sensitivity([](const Node& /*node*/, int input) {
                return input == 0 ? Sensitivity::kSmooth : Sensitivity::kStep;
              }));
}

}  // namespace headrace

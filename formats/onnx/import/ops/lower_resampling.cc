#include "formats/onnx/import/lowerings.h"

// Resizing, sampling, and the ops of object detectors.
namespace headrace::onnx::importing {
namespace {

Expr vector_or_nothing(Source& node, int input, DType dtype) {
  const std::optional<Expr> given = node.optional(input);
  return given ? cast_to(*given, dtype) : nothing(node.builder(), dtype);
}

/// Upsample, and Resize in opset 10.
Outputs lower_plain_resize(Source& node) {
  Builder& builder = node.builder();
  const Expr scales =
      node.has("scales") ? builder.constant(Tensor::of(node.reals("scales"))) : node[1];
  const std::string mode = node.choice("mode", {"nearest", "linear", "bilinear"});
  // The nearest is the one before where an axis grows, and the one after where it shrinks.
  const auto resized = [&](const Expr& x, const Expr& by, const char* rounding) {
    return op("_Resize",
              {x, nothing(builder, DType::kFloat32), by, nothing(builder, DType::kInt64)},
              {{"mode", mode == "nearest" ? mode : "linear"},
               {"coordinate_transformation_mode", "asymmetric"},
               {"nearest_mode", rounding}});
  };
  const Tensor* const fixed = scales.value().constant();
  const bool only_grows = node.op() == "Upsample" ||
                          (fixed && std::ranges::all_of(fixed->values<float>(),
                                                        [](float scale) { return scale >= 1; }));
  if (mode != "nearest" || only_grows) return resized(node[0], scales, "floor");
  const Expr one = like(scales, 1);
  return resized(resized(node[0], minimum(scales, one), "ceil"), maximum(scales, one), "floor");
}

Outputs lower_resize(Source& node) {
  Attrs attrs = {{"axes", node.integers("axes")},
                 {"antialias", node.flag("antialias")},
                 {"exclude_outside", node.flag("exclude_outside")}};
  for (const char* name :
       {"mode", "coordinate_transformation_mode", "nearest_mode", "keep_aspect_ratio_policy"}) {
    if (node.has(name)) attrs.emplace(name, node.text(name));
  }
  for (const char* name : {"cubic_coeff_a", "extrapolation_value"}) {
    if (node.has(name)) attrs.emplace(name, node.real(name));
  }
  return op(
      "_Resize",
      {node[0], vector_or_nothing(node, 1, DType::kFloat32),
       vector_or_nothing(node, 2, DType::kFloat32), vector_or_nothing(node, 3, DType::kInt64)},
      attrs);
}

Outputs lower_grid_sample(Source& node) {
  std::string mode = node.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  if (mode.starts_with("bi")) mode.erase(0, 2);
  if (rank_of(node[0]) > 5) unsupported("more than three axes");
  return channels_first(
      op("_GridSample", {channels_last(node[0]), node[1]},
         {{"mode", mode},
          {"padding_mode", node.choice("padding_mode", {"zeros", "border", "reflection"})},
          {"align_corners", node.flag("align_corners")}}));
}

Outputs lower_affine_grid(Source& node) {
  Builder& builder = node.builder();
  const Expr theta = with_rank(node[0], 3);
  const Sizes sizes = entries_of(node[1]);
  if (sizes.size() < 3) reject("the size must have a batch, channels and more");
  const Sizes space(sizes.begin() + 2, sizes.end());
  const int axes = static_cast<int>(space.size());
  const bool aligns_corners = node.flag("align_corners");
  Exprs columns;
  for (int axis = axes - 1; axis >= 0; --axis) {
    const Expr twice = cast_to(iota_along(builder, space[axis], axis, axes), theta.dtype()) * 2;
    const Expr unit = aligns_corners
                          ? twice / larger(space[axis] - 1, 1).on(builder, theta.dtype()) - 1
                          : (twice + 1) / space[axis].on(builder, theta.dtype()) - 1;
    columns.push_back(reshape(broadcast_to(unit, space), {-1, 1}));
  }
  columns.push_back(filled({product_of(space), 1}, like(theta, 1)));
  return reshape(op("BatchMatMulV2", {concat(columns, 1), theta}, {{"adj_y", true}}),
                 Sizes{sizes[0]} + space + Sizes{axes});
}

Outputs lower_roi_align(Source& node) {
  const Attrs attrs = {{"mode", node.choice("mode", {"avg", "max"})},
                       {"coordinate_transformation_mode",
                        node.opset() < 16 ? "output_half_pixel"
                                          : node.choice("coordinate_transformation_mode",
                                                        {"half_pixel", "output_half_pixel"})},
                       {"output_height", node.integer("output_height", 1)},
                       {"output_width", node.integer("output_width", 1)},
                       {"sampling_ratio", node.integer("sampling_ratio", 0)},
                       {"spatial_scale", node.real("spatial_scale", 1)}};
  return channels_first(
      op("_RoiAlign", {channels_last(with_rank(node[0], 4)), node[1], node[2]}, attrs));
}

Outputs lower_suppression(Source& node) {
  const auto number = [&](int input, const Expr& usual) {
    const std::optional<Expr> given = node.optional(input);
    return given && given->shape().num_elements() != 0 ? as_scalar(*given) : usual;
  };
  return op("_ClassSuppression",
            {node[0], node[1], number(2, Size(0).on(node.builder())), number(3, like(node[0], 0)),
             number(4, like(node[0], -std::numeric_limits<double>::infinity()))},
            {{"center_point_box", node.flag("center_point_box")}});
}

}  // namespace

void add_resampling_lowerings(Lowerings& table) {
  table.add("Upsample", lower_plain_resize);
  table.add("Resize", lower_plain_resize);
  table.add("Resize", lower_resize, 11);
  table.add("GridSample", lower_grid_sample);
  table.add("AffineGrid", lower_affine_grid);
  table.add("RoiAlign", lower_roi_align);
  table.add("NonMaxSuppression", lower_suppression);
}

}  // namespace headrace::onnx::importing

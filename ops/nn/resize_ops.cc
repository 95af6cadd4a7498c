#include <headrace/rewriter.h>

#include "core/elements.h"
#include "core/fail.h"
#include "ops/nn/resize.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

Shape resize_rule(const Node& node) {
  check_pixel_alignment(node);
  return resized_shape(node.inputs[0].shape(), node.inputs[1].constant());
}

Shape crop_and_resize_rule(const Node& node) {
  position_of_choice(node, "method", {"bilinear", "nearest"});
  return crops_shape(node.inputs[0].shape(), node.inputs[1].shape(), node.inputs[2].shape(),
                     node.inputs[3].constant());
}

double resampling_cost(const Node& node) {
  return 0.6 * static_cast<double>(node.outputs[0].shape.num_elements());
}

std::vector<Value> export_scaled_resize(const Node& node, Rewriter& rewriter) {
  const Value floats = rewriter.add("Cast", {node.inputs[0]}, {{"DstT", DType::kFloat32}});
  const Value scale = rewriter.constant(Tensor::scalar(node.attr<float>("scale")));
  return {rewriter.add("ResizeBilinear", {rewriter.add("Mul", {floats, scale}), node.inputs[1]},
                       {{"align_corners", node.attr<bool>("align_corners")},
                        {"half_pixel_centers", node.attr<bool>("half_pixel_centers")}})};
}

}  // namespace

void check_pixel_alignment(const Node& node) {
  if (node.attr<bool>("align_corners") && node.attr<bool>("half_pixel_centers"))
    reject("align_corners and half_pixel_centers cannot both be set");
}

Shape resized_shape(const Shape& images, const Tensor* size) {
  require_rank(images, 4, "the images");
  Shape shape = images.has_rank() ? images : Shape::of_rank(4);
  if (shape[1] == 0 || shape[2] == 0) reject("images of shape {} have no pixels", to_string(shape));
  if (size && size->shape() != Shape{2})
    reject("the size must be a height and a width, but has shape {}", to_string(size->shape()));
  const Dims dims = size ? to_dims(*size) : Dims::filled(2, kUnknownDim);
  if (size && (dims[0] <= 0 || dims[1] <= 0))
    reject("the size must be positive, but is {} by {}", dims[0], dims[1]);
  shape[1] = dims[0];
  shape[2] = dims[1];
  return shape;
}

Shape crops_shape(const Shape& images, const Shape& boxes, const Shape& box_indices,
                  const Tensor* size) {
  Shape shape = resized_shape(images, size);
  // Empty boxes and indices may have any shapes.
  const bool is_either_empty =
      std::ranges::count(boxes, 0) + std::ranges::count(box_indices, 0) > 0;
  if (is_either_empty && boxes.num_elements() <= 0 && box_indices.num_elements() <= 0) {
    shape[0] = 0;
    return shape;
  }
  require_rank(box_indices, 1, "the box indices");
  const Shape wanted = {box_indices.has_rank() ? box_indices[0] : kUnknownDim, 4};
  if (!boxes.is_compatible_with(wanted))
    reject("the boxes must have shape {}, but have {}", to_string(wanted), to_string(boxes));
  shape[0] = boxes.merged_with(wanted)[0];
  return shape;
}

void add_resize_ops(OpRegistry& ops) {
  for (const auto& [name, signature] :
       {std::pair("ResizeBilinear", "images: T, size: int32 -> resized_images: float32"),
        std::pair("ResizeNearestNeighbor", "images: T, size: int32 -> resized_images: T")}) {
    ops.add(OpDef(name, signature)
                .attr("align_corners", false)
                .attr("half_pixel_centers", false)
                .shape(resize_rule)
                .cost(resampling_cost));
  }
  // Of the bytes as floats, times `scale`.
  ops.add(OpDef("_ScaledResizeBilinear", "images: uint8, size: int32 -> resized_images: float32")
              .attr("align_corners", false)
              .attr("half_pixel_centers", false)
              .attr("scale", 1.0F)
              .shape(resize_rule)
              .cost(resampling_cost)
              .exported_as(export_scaled_resize));
  ops.add(OpDef("CropAndResize",
                "image: T, boxes: float32, box_ind: int32, crop_size: int32 -> crops: float32")
              .attr("method", "bilinear")
              .attr("extrapolation_value", 0.0F)
              .shape(crop_and_resize_rule)
              .cost(resampling_cost));
}

}  // namespace headrace

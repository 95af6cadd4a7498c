#include "core/fail.h"
#include "ops/image/image_shapes.h"
#include "ops/nn/resize.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

OpDef warping_op(const char* name, const char* signature, double ns_per_value) {
  return OpDef(name, signature).cost([ns_per_value](const Node& node) {
    return ns_per_value * static_cast<double>(node.outputs[0].shape.num_elements());
  });
}

Shape filtered_resize_shape(const Node& node) {
  if (node.op == "ResizeBicubic") check_pixel_alignment(node);
  return resized_shape(node.inputs[0].shape(), node.inputs[1].constant());
}

OpDef projective_op(const char* name, const char* signature) {
  return warping_op(name, signature, 1.5).attr("fill_mode", "CONSTANT").shape([](const Node& node) {
    return projected_shape(node.inputs[0].shape(), node.inputs[1].shape(),
                           node.inputs[2].constant());
  });
}

OpDef distorted_box_op(const char* name, const std::string& more_inputs, unsigned traits) {
  OpDef def(name,
            "image_size: T, bounding_boxes: float32" + more_inputs +
                " -> begin: T, size: T, bboxes: float32",
            traits);
  if (traits == kStateful) def.attr("seed", 0).attr("seed2", 0);
  return def.attr("aspect_ratio_range", std::vector{0.75F, 1.33F})
      .attr("area_range", std::vector{0.05F, 1.0F})
      .attr("max_attempts", 100)
      .attr("use_image_if_no_bounding_boxes", false)
      .shapes([](const Node& node) {
        require_rank(node.inputs[0].shape(), 1, "the image's size");
        require_rank(node.inputs[1].shape(), 3, "the bounding boxes");
        return std::vector<Shape>{{3}, {3}, {1, 1, 4}};
      });
}

}  // namespace

Shape projected_shape(const Shape& images, const Shape& transforms, const Tensor* size) {
  require_rank(images, 4, "the images");
  require_rank(transforms, 2, "the transforms");
  Shape shape = resized_shape({1, 1, 1, 1}, size);
  shape[0] = images.has_rank() ? images[0] : kUnknownDim;
  shape[3] = images.has_rank() ? images[3] : kUnknownDim;
  if (!transforms.is_compatible_with({1, 8}) && !transforms.is_compatible_with({shape[0], 8})) {
    reject("the transforms must have shape [1,8] or {}, but have {}", to_string(Shape{shape[0], 8}),
           to_string(transforms));
  }
  return shape;
}

void add_geometry_ops(OpRegistry& ops) {
  constexpr const char* kResize = "images: T, size: int32 -> resized_images: float32";
  ops.add(warping_op("ResizeArea", kResize, 2)
              .attr("align_corners", false)
              .shape(filtered_resize_shape));
  ops.add(warping_op("ResizeBicubic", kResize, 2)
              .attr("align_corners", false)
              .attr("half_pixel_centers", false)
              .shape(filtered_resize_shape));
  ops.add(warping_op("ScaleAndTranslate",
                     "images: T, size: int32, scale: float32, translation: float32"
                     " -> resized_images: float32",
                     3)
              .attr("kernel_type", "lanczos3")
              .attr("antialias", true)
              .shape(filtered_resize_shape));

  ops.add(projective_op("ImageProjectiveTransformV2",
                        "images: dtype, transforms: float32, output_shape: int32"
                        " -> transformed_images: dtype"));
  ops.add(projective_op("ImageProjectiveTransformV3",
                        "images: dtype, transforms: float32, output_shape: int32,"
                        " fill_value: float32 -> transformed_images: dtype"));

  ops.add(distorted_box_op("SampleDistortedBoundingBox", "", kStateful)
              .attr("min_object_covered", 0.1F));
  ops.add(
      distorted_box_op("SampleDistortedBoundingBoxV2", ", min_object_covered: float32", kStateful));
  ops.add(distorted_box_op("StatelessSampleDistortedBoundingBox",
                           ", min_object_covered: float32, seed: Tseed", 0));
}

}  // namespace headrace

#include "core/fail.h"
#include "ops/gradients/image_gradients.h"
#include "ops/nn/resize.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

// The gradients of resizes, crops and mirror padding.
namespace headrace {
namespace {

Shape as_image_batch(const Shape& shape, std::string_view what) {
  require_rank(shape, 4, what);
  return shape.has_rank() ? shape : Shape::of_rank(4);
}

Shape resize_gradient_rule(const Node& node) {
  if (node.op != "ScaleAndTranslateGrad") check_pixel_alignment(node);
  const Shape& gradient = node.inputs[0].shape();
  if (node.op == "ResizeNearestNeighborGrad")
    return resized_shape(gradient, node.inputs[1].constant());
  return resize_source_shape(gradient, node.inputs[1].shape());
}

OpDef unsampling_op(const char* name, const char* signature) {
  return OpDef(name, signature).cost([](const Node& node) {
    return static_cast<double>(node.inputs[0].shape().num_elements()) +
           static_cast<double>(node.outputs[0].shape.num_elements());
  });
}

Shape crop_image_gradient_rule(const Node& node) {
  position_of_choice(node, "method", {"bilinear", "nearest"});
  return crop_source_shape(node.inputs[0].shape(), listed_shape(node, 3), node.inputs[1].shape(),
                           node.inputs[2].shape());
}

Shape crop_box_gradient_rule(const Node& node) {
  position_of_choice(node, "method", {"bilinear"});
  const Shape gradient = as_image_batch(node.inputs[0].shape(), "the gradient");
  crop_source_shape(gradient, node.inputs[1].shape(), node.inputs[2].shape(),
                    node.inputs[3].shape());
  return {gradient[0], 4};
}

Shape mirror_gradient_rule(const Node& node) {
  const int edge = unmirrored_edge(node);
  const Tensor* paddings = node.inputs[1].constant();
  return paddings ? unmirrored_shape(node.inputs[0].shape(), Margins(*paddings), edge)
                  : same_rank(node.inputs[0].shape());
}

}  // namespace

Shape resize_source_shape(const Shape& gradient, const Shape& images) {
  const Shape wanted = resized_shape(as_image_batch(gradient, "the gradient"), nullptr);
  if (!resized_shape(images, nullptr).is_compatible_with(wanted))
    reject("a gradient of shape {} does not fit images of {}", to_string(gradient),
           to_string(images));
  return images.merged_with(wanted);
}

Shape crop_source_shape(const Shape& gradient, const Shape& images, const Shape& boxes,
                        const Shape& box_indices) {
  const Shape given = as_image_batch(gradient, "the gradient");
  const Shape crops = crops_shape(images, boxes, box_indices, nullptr);
  if (!crops.is_compatible_with(given) || given[1] == 0 || given[2] == 0)
    reject("a gradient of shape {} does not fit crops of {}", to_string(gradient),
           to_string(crops));
  return images.merged_with({kUnknownDim, kUnknownDim, kUnknownDim, given[3]});
}

Shape unmirrored_shape(const Shape& padded, const Margins& margins, int edge) {
  require_rank(padded, margins.before.size(), "a gradient with these paddings");
  Shape shape = Shape::of_rank(margins.before.size());
  for (int axis = 0; axis < padded.rank(); ++axis) {
    if (padded[axis] == kUnknownDim) continue;
    shape[axis] = padded[axis] - dim_sum(margins.before[axis], margins.after[axis]);
    const std::int64_t most = std::max(margins.before[axis], margins.after[axis]);
    if (most > 0 && (shape[axis] < 0 || most > shape[axis] - edge))
      reject("axis {} of {} is too short to have mirrored {}", axis, to_string(padded), most);
  }
  return shape;
}

void add_image_gradient_ops(OpRegistry& ops) {
  constexpr const char* kBlended = "grads: float32, original_image: T -> output: T";
  for (const auto& [name, signature] :
       {std::pair("ResizeBilinearGrad", kBlended), std::pair("ResizeBicubicGrad", kBlended),
        std::pair("ResizeNearestNeighborGrad", "grads: T, size: int32 -> output: T")}) {
    ops.add(unsampling_op(name, signature)
                .attr("align_corners", false)
                .attr("half_pixel_centers", false)
                .shape(resize_gradient_rule));
  }
  ops.add(unsampling_op(
              "ScaleAndTranslateGrad",
              "grads: T, original_image: T, scale: float32, translation: float32 -> output: T")
              .attr("kernel_type", "lanczos3")
              .attr("antialias", true)
              .shape(resize_gradient_rule));
  ops.add(unsampling_op(
              "CropAndResizeGradImage",
              "grads: float32, boxes: float32, box_ind: int32, image_size: int32 -> output: T")
              .attr("method", "bilinear")
              .shape(crop_image_gradient_rule));
  ops.add(
      unsampling_op("CropAndResizeGradBoxes",
                    "grads: float32, image: T, boxes: float32, box_ind: int32 -> output: float32")
          .attr("method", "bilinear")
          .shape(crop_box_gradient_rule));
  ops.add(OpDef("MirrorPadGrad", "input: T, paddings: Tpaddings -> output: T")
              .shape(mirror_gradient_rule));
}

}  // namespace headrace

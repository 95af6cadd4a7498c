#include "core/fail.h"
#include "ops/nn/suppression.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

std::vector<Shape> selected_box_shapes(const Node& node) {
  check_scored_boxes(node.inputs[0].shape(), node.inputs[1].shape());
  for (std::size_t i = 2; i < node.inputs.size(); ++i)
    require_rank(node.inputs[i].shape(), 0, kSuppressionScalars[i - 2]);
  const Tensor* const most = node.inputs[2].constant();
  const Shape list = {most && pads_selected_boxes(node) ? most_selected_boxes(*most) : kUnknownDim};
  if (node.op.ends_with("V5")) return {list, list, Shape()};
  if (node.op.ends_with("V4")) return {list, Shape()};
  return {list};
}

}  // namespace

void check_scored_boxes(const Shape& boxes, const Shape& scores) {
  require_rank(scores, 1, "the scores");
  const Shape wanted = {scores.has_rank() ? scores[0] : kUnknownDim, 4};
  if (!boxes.is_compatible_with(wanted))
    reject("the boxes must have shape {}, but have {}", to_string(wanted), to_string(boxes));
}

std::int64_t most_selected_boxes(const Tensor& max_output_size) {
  const std::int32_t most = max_output_size.item<std::int32_t>();
  if (most < 0) reject("max_output_size {} is negative", most);
  return most;
}

bool pads_selected_boxes(const Node& node) {
  return (node.op.ends_with("V4") || node.op.ends_with("V5")) &&
         node.attr<bool>("pad_to_max_output_size");
}

void add_suppression_ops(OpRegistry& ops) {
  // For each class of each image apart. A row of the result is an image, a class and a box.
  ops.add(OpDef("_ClassSuppression",
                "boxes: T, scores: T, max_output_size: int64, iou_threshold: T, "
                "score_threshold: T -> selected: int64")
              .attr("center_point_box", false)
              .shape([](const Node& /*node*/) { return Shape{kUnknownDim, 3}; }));
  const std::string common = "boxes: T, scores: T, max_output_size: int32, ";
  const std::string overlap = common + "iou_threshold: T_threshold";
  const std::string both = overlap + ", score_threshold: T_threshold";
  const std::string indices = " -> selected_indices: int32";
  ops.add(OpDef("NonMaxSuppression",
                "boxes: float32, scores: float32, max_output_size: int32" + indices)
              .attr("iou_threshold", 0.5F)
              .shapes(selected_box_shapes));
  ops.add(OpDef("NonMaxSuppressionV2", overlap + indices).shapes(selected_box_shapes));
  ops.add(OpDef("NonMaxSuppressionV3", both + indices).shapes(selected_box_shapes));
  ops.add(OpDef("NonMaxSuppressionV4", both + indices + ", valid_outputs: int32")
              .attr("pad_to_max_output_size", false)
              .shapes(selected_box_shapes));
  ops.add(OpDef("NonMaxSuppressionV5",
                common + "iou_threshold: T, score_threshold: T, soft_nms_sigma: T" + indices +
                    ", selected_scores: T, valid_outputs: int32")
              .attr("pad_to_max_output_size", false)
              .shapes(selected_box_shapes));
}

}  // namespace headrace

#pragma once

#include <array>

#include <headrace/node.h>

// What the schemas and the kernel of non-maximum suppression share.
namespace headrace {

/// Each version takes the inputs of the one before, and at most one more.
inline constexpr std::array kSuppressionOps = {"NonMaxSuppression", "NonMaxSuppressionV2",
                                               "NonMaxSuppressionV3", "NonMaxSuppressionV4",
                                               "NonMaxSuppressionV5"};
inline constexpr std::array kSuppressionScalars = {"max_output_size", "iou_threshold",
                                                   "score_threshold", "soft_nms_sigma"};

void check_scored_boxes(const Shape& boxes, const Shape& scores);
/// The value of `max_output_size`. Throws if it is negative.
std::int64_t most_selected_boxes(const Tensor& max_output_size);
bool pads_selected_boxes(const Node& node);

}  // namespace headrace

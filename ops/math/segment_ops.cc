#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

Shape unsorted_segment_rule(const Node& node) {
  require_rank(node.inputs[2].shape(), 0, "num_segments");
  const Tensor* count = node.inputs[2].constant();
  return chained_shape(
      count ? filled_shape({scalar_index(*count, "num_segments")}) : Shape::of_rank(1),
      shape_after(node.inputs[0].shape(), node.inputs[1].shape(), "the data"));
}

Shape sorted_segment_rule(const Node& node) {
  const Shape ids = node.inputs[1].shape().merged_with(Shape::of_rank(1));
  return chained_shape({kUnknownDim}, shape_after(node.inputs[0].shape(), ids, "the data"));
}

}  // namespace

void add_segment_ops(OpRegistry& ops) {
  for (const std::string reduction : {"Sum", "Prod", "Max", "Min"}) {
    ops.add(OpDef("UnsortedSegment" + reduction,
                  "data: T, segment_ids: Tindices, num_segments: Tnumsegments -> output: T")
                .shape(unsorted_segment_rule));
  }
  for (const std::string reduction : {"Sum", "Mean", "Prod", "Max", "Min"}) {
    ops.add(OpDef("Segment" + reduction, "data: T, segment_ids: Tindices -> output: T")
                .shape(sorted_segment_rule));
  }
}

}  // namespace headrace

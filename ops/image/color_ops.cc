#include <headrace/batching.h>

#include "core/fail.h"
#include "ops/image/image_shapes.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

/// For an op that treats each image of at least `least_rank` axes alone.
OpDef color_op(const char* name, const char* signature, int least_rank) {
  return OpDef(name, signature)
      .cost([](const Node& node) {
        return 0.4 * static_cast<double>(node.outputs[0].shape.num_elements());
      })
      .batches([least_rank](BatchedNode& batch) {
        batch.require_only_block(0);
        BatchedNode::require(batch.rank(0) >= least_rank);
        return batch.done();
      });
}

Shape adjusted_rgb_shape(const Node& node) {
  require_rank(node.inputs[1].shape(), 0, "the amount");
  return rgb_shape(node.inputs[0].shape(), 3);
}

Shape contrasted_shape(const Node& node) {
  require_rank(node.inputs[1].shape(), 0, "the factor");
  require_least_rank(node.inputs[0].shape(), 3, "the images");
  return node.inputs[0].shape();
}

}  // namespace

Shape rgb_shape(const Shape& images, int least_rank) {
  require_least_rank(images, least_rank, "the images");
  if (!images.has_rank()) return images;
  if (images.back() != 3 && images.back() != kUnknownDim)
    reject("the images must have 3 channels, but have shape {}", to_string(images));
  Shape shape = images;
  shape.back() = 3;
  return shape;
}

void add_color_ops(OpRegistry& ops) {
  ops.add(color_op("AdjustContrastv2", "images: T, contrast_factor: float32 -> output: T", 3)
              .shape(contrasted_shape));
  ops.add(
      color_op("AdjustHue", "images: T, delta: float32 -> output: T", 3).shape(adjusted_rgb_shape));
  ops.add(color_op("AdjustSaturation", "images: T, scale: float32 -> output: T", 3)
              .shape(adjusted_rgb_shape));
  ops.add(OpDef("HistogramFixedWidth", "values: T, value_range: T, nbins: int32 -> out: dtype")
              .attr("dtype", DType::kInt32)
              .shape([](const Node& node) {
                const auto bins = constant_dims(node, 2);
                return Shape{bins && bins->size() == 1 && (*bins)[0] > 0 ? (*bins)[0]
                                                                         : kUnknownDim};
              }));
  for (const char* name : {"RGBToHSV", "HSVToRGB"}) {
    ops.add(color_op(name, "images: T -> output: T", 1).shape([](const Node& node) {
      return rgb_shape(node.inputs[0].shape(), 1);
    }));
  }
}

}  // namespace headrace

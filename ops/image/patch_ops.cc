#include <limits>

#include "core/fail.h"
#include "ops/image/patches.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

std::vector<std::int64_t> patch_attr(const Node& node, const char* name) {
  std::vector<std::int64_t> values = node.list_attr<std::int64_t>(name);
  if (values.size() != 4 || values[0] != 1 || values[3] != 1 || std::ranges::min(values) < 1 ||
      std::ranges::max(values) > std::numeric_limits<std::int32_t>::max()) {
    reject("{} must be 1, two positive sizes, and 1", name);
  }
  return values;
}

}  // namespace

PatchGrid::PatchGrid(const Node& node)
    : sizes_(patch_attr(node, "ksizes")),
      strides_(patch_attr(node, "strides")),
      rates_(patch_attr(node, "rates")),
      pads_(position_of_choice(node, "padding", {"SAME", "VALID"}) == 0) {}

Sweep PatchGrid::sweep(int axis, std::int64_t input) const {
  const std::int64_t stride = strides_[axis];
  Sweep sweep{input, sizes_[axis], stride, rates_[axis], 0, kUnknownDim};
  if (input == kUnknownDim) return sweep;
  const std::int64_t span = (sweep.taps - 1) * sweep.dilation + 1;
  sweep.output = (dim_sum(input, stride) - (pads_ ? 1 : span)) / stride;
  if (sweep.output < 0) reject("a patch that spans {} does not fit in {}", span, input);
  if (pads_)
    sweep.pad_before = std::max<std::int64_t>((sweep.output - 1) * stride - input + span, 0) / 2;
  return sweep;
}

ImageSweep PatchGrid::over(const Shape& images) const {
  require_rank(images, 4, "the images");
  const Shape shape = images.has_rank() ? images : Shape::of_rank(4);
  return {shape[0], sweep(1, shape[1]), sweep(2, shape[2]), shape[3],
          dim_product(sizes_[1] * sizes_[2], shape[3])};
}

void add_patch_ops(OpRegistry& ops) {
  ops.add(OpDef("ExtractImagePatches", "images: T -> patches: T").shape([](const Node& node) {
    return PatchGrid(node).over(node.inputs[0].shape()).output_shape(false);
  }));
}

}  // namespace headrace

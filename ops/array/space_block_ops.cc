#include "core/elements.h"
#include "core/fail.h"
#include "ops/array/space_blocks.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace {
namespace {

std::int64_t divided_into_blocks(std::int64_t dim, std::int64_t block, std::string_view what) {
  if (dim == kUnknownDim) return dim;
  if (dim % block != 0) reject("{}, {}, is not a multiple of {}", what, dim, block);
  return dim / block;
}

/// Checks that the block and the margins suit the input.
std::int64_t block_volume(const Shape& input, const Dims& block, const Margins& margins) {
  require_least_rank(input, 1 + block.size(), "the input");
  if (margins.before.size() != block.size()) {
    reject("the block has {} axes, but the paddings or crops have {}", block.size(),
           margins.before.size());
  }
  std::int64_t volume = 1;
  for (const std::int64_t side : block) {
    if (side < 1) reject("a block cannot have a side of {}", side);
    volume = dim_product(volume, side);
  }
  return volume;
}

Shape batch_block_rule(const Node& node) {
  const Shape& input = node.inputs[0].shape();
  const bool is_square = node.inputs.size() == 2;
  require_rank(node.inputs[is_square ? 0 : 1].shape(), is_square ? 4 : 1,
               is_square ? "the input" : "the block shape");
  const auto block = is_square ? Dims::filled(2, block_size_attr(node)) : constant_dims(node, 1);
  const Tensor* margins = node.inputs.back().constant();
  if (!input.has_rank() || !block) return same_rank(input);
  const auto shape_of = node.op.starts_with("Space") ? space_to_batch_shape : batch_to_space_shape;
  if (margins) return shape_of(input, *block, Margins(*margins));
  // The batch and the trailing axes do not depend on the margins.
  Shape open = input;
  for (int axis = 1; axis <= block->size() && axis < open.rank(); ++axis) open[axis] = kUnknownDim;
  return shape_of(open, *block, Margins(Tensor::zeros(DType::kInt32, {block->size(), 2})));
}

}  // namespace

std::int64_t block_size_attr(const Node& node) {
  const auto size = node.attr<std::int64_t>("block_size");
  if (size < 2) reject("block_size must be at least 2, but is {}", size);
  return size;
}

Shape space_to_batch_shape(const Shape& input, const Dims& block, const Margins& paddings) {
  const std::int64_t volume = block_volume(input, block, paddings);
  Shape shape = input;
  shape[0] = dim_product(input[0], volume);
  for (int i = 0; i < block.size(); ++i) {
    const std::int64_t padded =
        dim_sum(input[i + 1], dim_sum(paddings.before[i], paddings.after[i]));
    shape[i + 1] = divided_into_blocks(padded, block[i], "a padded dimension");
  }
  return shape;
}

Shape batch_to_space_shape(const Shape& input, const Dims& block, const Margins& crops) {
  const std::int64_t volume = block_volume(input, block, crops);
  Shape shape = input;
  shape[0] = divided_into_blocks(input[0], volume, "the batch size");
  for (int i = 0; i < block.size(); ++i) {
    if (input[i + 1] == kUnknownDim) continue;
    const std::int64_t whole = dim_product(input[i + 1], block[i]);
    const std::int64_t cropped = dim_sum(crops.before[i], crops.after[i]);
    if (cropped > whole) reject("cannot crop {} from a dimension of {}", cropped, whole);
    shape[i + 1] = whole - cropped;
  }
  return shape;
}

DepthBlocks::DepthBlocks(const Node& node)
    : size(block_size_attr(node)), to_space(node.op == "DepthToSpace") {
  const auto& format = node.attr<std::string>("data_format");
  if (format != "NHWC" && format != "NCHW")
    fail(ErrorCode::kUnimplemented, "data_format '{}' is not supported", format);
  depth_axis = format == "NHWC" ? 3 : 1;
  height_axis = format == "NHWC" ? 1 : 2;
}

Shape DepthBlocks::output_shape(const Shape& input) const {
  require_rank(input, 4, "the input");
  Shape shape = input.has_rank() ? input : Shape::of_rank(4);
  for (const int axis : {height_axis, height_axis + 1}) {
    shape[axis] = to_space ? dim_product(shape[axis], size)
                           : divided_into_blocks(shape[axis], size, "a spatial dimension");
  }
  const std::int64_t area = dim_product(size, size);
  shape[depth_axis] = to_space ? divided_into_blocks(shape[depth_axis], area, "the depth")
                               : dim_product(shape[depth_axis], area);
  return shape;
}

View DepthBlocks::in_spatial_order(const Shape& deep) const {
  const Dims strides = row_major_strides(deep);
  const std::int64_t depth = deep[depth_axis] / (size * size);
  const std::int64_t channel = strides[depth_axis];
  const int height = height_axis;
  View view{
      {deep[0], deep[height], size, deep[height + 1], size},
      {strides[0], strides[height], size * depth * channel, strides[height + 1], depth * channel}};
  const int depth_position = depth_axis == 1 ? 1 : view.shape.rank();
  view.shape.insert(depth_position, depth);
  view.strides.insert(depth_position, channel);
  return view;
}

void add_space_block_ops(OpRegistry& ops) {
  ops.add(OpDef("SpaceToBatchND",
                "input: T, block_shape: Tblock_shape, paddings: Tpaddings -> output: T")
              .shape(batch_block_rule));
  ops.add(OpDef("BatchToSpaceND", "input: T, block_shape: Tblock_shape, crops: Tcrops -> output: T")
              .shape(batch_block_rule));
  ops.add(
      OpDef("SpaceToBatch", "input: T, paddings: Tpaddings -> output: T").shape(batch_block_rule));
  ops.add(OpDef("BatchToSpace", "input: T, crops: Tidx -> output: T").shape(batch_block_rule));
  for (const char* name : {"DepthToSpace", "SpaceToDepth"}) {
    ops.add(OpDef(name, "input: T -> output: T")
                .attr("data_format", "NHWC")
                .shape([](const Node& node) {
                  return DepthBlocks(node).output_shape(node.inputs[0].shape());
                }));
  }
}

}  // namespace headrace

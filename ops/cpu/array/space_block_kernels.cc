#include "core/elements.h"
#include "ops/array/space_blocks.h"
#include "ops/cpu/base/view_copy.h"
#include "ops/shapes/array_shapes.h"

namespace headrace::cpu {
namespace {

/// The elements at one position within the blocks. In the batched form they are whole images, the
/// rims of which may lie in the margins.
struct BlockPhase {
  BlockPhase(const Shape& space_shape, const Shape& batch_shape, const Dims& block,
             const Margins& margins, std::int64_t phase)
      : space(View::whole(space_shape)),
        images(narrowed(View::whole(batch_shape), 0, phase * space_shape[0], space_shape[0])),
        corner(Dims::filled(space_shape.rank(), 0)) {
    for (int axis = block.size(); axis > 0; --axis) {
      const std::int64_t side = block[axis - 1];
      const std::int64_t start = phase % side - margins.before[axis - 1];
      const auto blocks_before = [&](std::int64_t position) {
        return position <= start ? 0 : (position - start - 1) / side + 1;
      };
      corner[axis] = blocks_before(0);
      const std::int64_t count = blocks_before(space_shape[axis]) - corner[axis];
      space = narrowed(space, axis, count > 0 ? start + corner[axis] * side : 0, count, side);
      phase /= side;
    }
  }

  View space;
  View images;
  Dims corner;  // of the part of the images that is not margin
};

/// `square` is the block of the forms that take it as an attribute, and otherwise empty.
Dims block_of(const KernelContext& context, const Dims& square) {
  if (square.empty()) {
    require_rank(context.input(1).shape(), 1, "the block shape");
    return to_dims(context.input(1));
  }
  require_rank(context.input(0).shape(), 4, "the input");
  return square;
}

Dims square_block(const Node& node) {
  return node.inputs.size() == 2 ? Dims::filled(2, block_size_attr(node)) : Dims();
}

Kernel make_space_to_batch(const KernelSetup& setup) {
  return [square = square_block(setup.node),
          zero = Tensor::zeros(setup.node.outputs[0].dtype, {})](KernelContext& context) {
    const Tensor& input = context.input(0);
    const Dims block = block_of(context, square);
    const Margins paddings(context.input(context.input_count() - 1));
    const Shape shape = space_to_batch_shape(input.shape(), block, paddings);
    Tensor& output = context.allocate_output(0, input.dtype(), shape);
    if (output.size() == 0) return;
    for (std::int64_t i = 0; i < shape[0] / input.shape()[0]; ++i) {
      const BlockPhase phase(input.shape(), shape, block, paddings, i);
      copy_view(context, input, phase.space, output,
                fill_around(context, zero, output, phase.images, phase.corner, phase.space.shape));
    }
  };
}

Kernel make_batch_to_space(const KernelSetup& setup) {
  return [square = square_block(setup.node)](KernelContext& context) {
    const Tensor& input = context.input(0);
    const Dims block = block_of(context, square);
    const Margins crops(context.input(context.input_count() - 1));
    const Shape shape = batch_to_space_shape(input.shape(), block, crops);
    Tensor& output = context.allocate_output(0, input.dtype(), shape);
    if (output.size() == 0) return;
    for (std::int64_t i = 0; i < input.shape()[0] / shape[0]; ++i) {
      BlockPhase phase(shape, input.shape(), block, crops, i);
      for (int axis = 1; axis <= block.size(); ++axis)
        phase.images = narrowed(phase.images, axis, phase.corner[axis], phase.space.shape[axis]);
      copy_view(context, input, phase.images, output, phase.space);
    }
  };
}

Kernel make_depth_blocks(const KernelSetup& setup) {
  return [blocks = DepthBlocks(setup.node)](KernelContext& context) {
    const Tensor& input = context.input(0);
    Tensor& output = context.allocate_output(0, input.dtype(), blocks.output_shape(input.shape()));
    if (output.size() == 0) return;
    const View deep = blocks.in_spatial_order(blocks.to_space ? input.shape() : output.shape());
    const View spatial = View::whole(deep.shape);
    copy_view(context, input, blocks.to_space ? deep : spatial, output,
              blocks.to_space ? spatial : deep);
  };
}

}  // namespace

void add_space_block_kernels(Device& device) {
  for (const char* op : {"SpaceToBatch", "SpaceToBatchND"}) device.add(op, make_space_to_batch);
  for (const char* op : {"BatchToSpace", "BatchToSpaceND"}) device.add(op, make_batch_to_space);
  for (const char* op : {"DepthToSpace", "SpaceToDepth"}) device.add(op, make_depth_blocks);
}

}  // namespace headrace::cpu

#include <headrace/kernel.h>

#include "core/elements.h"
#include "core/fail.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {
namespace {

Shape shape_in_input(const KernelContext& context, int input) {
  return stated_shape(context.input(input), "a shape");
}

Kernel make_shape_n(const KernelSetup& setup) {
  return [dtype = setup.node.attr<DType>("out_type")](KernelContext& context) {
    for (int i = 0; i < context.input_count(); ++i)
      context.set_output(i, index_vector(dtype, context.input(i).shape()));
  };
}

void broadcast_args(KernelContext& context) {
  const Shape shape = broadcast_shape(shape_in_input(context, 0), shape_in_input(context, 1));
  context.set_output(0, index_vector(context.input(0).dtype(), shape));
}

/// As in TensorFlow, an axis of length 1 in both is listed too, unless the shapes are equal.
void broadcast_gradient_args(KernelContext& context) {
  const std::array shapes{shape_in_input(context, 0), shape_in_input(context, 1)};
  const int rank = broadcast_shape(shapes[0], shapes[1]).rank();
  const bool are_equal = shapes[0] == shapes[1];
  for (int port = 0; port < 2; ++port) {
    const int added = rank - shapes[port].rank();
    Dims axes;
    for (int axis = 0; !are_equal && axis < rank; ++axis) {
      if (axis < added || shapes[port][axis - added] == 1) axes.push_back(axis);
    }
    context.set_output(port, index_vector(context.input(0).dtype(), axes));
  }
}

void concat_offset(KernelContext& context) {
  Shape joined = shape_in_input(context, 1);
  const int axis = normalize_axis(scalar_index(context.input(0), "the axis"), joined.rank());
  joined[axis] = 0;
  Dims offset = Dims::filled(joined.rank(), 0);
  for (int i = 1; i < context.input_count(); ++i) {
    offset[axis] = joined[axis];
    context.set_output(i - 1, index_vector(context.input(1).dtype(), offset));
    joined = concatenated_shape(joined, shape_in_input(context, i), axis);
  }
}

void invert_permutation(KernelContext& context) {
  require_rank(context.input(0).shape(), 1, "the permutation");
  const Tensor permutation = checked_indices(context.input(0), context.input(0).size());
  Tensor inverse(DType::kInt64, permutation.shape());
  const auto positions = inverse.mutable_values<std::int64_t>();
  std::ranges::fill(positions, -1);
  for (std::int64_t i = 0; const std::int64_t index : permutation.values<std::int64_t>()) {
    context.cancellation().check(5);
    if (positions[index] >= 0) reject("index {} is listed twice", index);
    positions[index] = i++;
  }
  context.set_output(0, cast(inverse, context.input(0).dtype()));
}

}  // namespace

void add_shape_arithmetic_kernels(Device& device) {
  device.add("ShapeN", make_shape_n);
  device.add_simple("BroadcastArgs", broadcast_args);
  device.add_simple("BroadcastGradientArgs", broadcast_gradient_args);
  device.add_simple("ConcatOffset", concat_offset);
  device.add_simple("InvertPermutation", invert_permutation);
}

}  // namespace headrace::cpu

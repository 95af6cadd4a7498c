#pragma once

#include <headrace/kernel.h>

#include "core/elements.h"
#include "ops/shapes/array_shapes.h"

// What Pack and ConcatV2 make of their inputs, for the kernels of any device.
namespace headrace {

/// The first `count` inputs, side by side along `axis` of an output of this shape.
struct Join {
  /// These throw if the inputs do not fit together.
  static Join stacking(const KernelContext& context, std::int64_t axis) {
    const int count = context.input_count();
    Shape element = context.input(0).shape();
    for (int i = 1; i < count; ++i) element = element.merged_with(context.input(i).shape());
    return {count, stacked_shape(element, count, axis), normalize_axis(axis, element.rank() + 1)};
  }

  static Join concatenating(const KernelContext& context) {
    const int count = context.input_count() - 1;
    require_lenient_scalar(context.input(count).shape(), "the axis");
    const std::int64_t axis = to_dims(context.input(count))[0];
    Shape shape = context.input(0).shape();
    for (int i = 1; i < count; ++i)
      shape = concatenated_shape(shape, context.input(i).shape(), axis);
    return {count, shape, normalize_axis(axis, shape.rank())};
  }

  int count;
  Shape shape;
  int axis;
};

}  // namespace headrace

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/array/expansion.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/view_copy.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {
namespace {

void tile_input(KernelContext& context) {
  const Tensor& input = context.input(0);
  require_rank(context.input(1).shape(), 1, "the multiples");
  const Dims multiples = to_dims(context.input(1));
  const Shape shape = tiled_shape(input.shape(), multiples);
  if (shape == input.shape()) return context.set_output(0, input);
  Tensor& output = context.allocate_output(0, input.dtype(), shape);
  if (output.size() == 0) return;
  // Each axis becomes two. Those of length 1 are left out, which keeps the rank within the limit.
  View source;
  const auto add_axis = [&](std::int64_t dim, std::int64_t stride) {
    if (dim == 1) return;
    source.shape.push_back(dim);
    source.strides.push_back(stride);
  };
  const Dims strides = row_major_strides(input.shape());
  for (int axis = 0; axis < input.rank(); ++axis) {
    add_axis(multiples[axis], 0);
    add_axis(input.shape()[axis], strides[axis]);
  }
  copy_view(context, input, source, output, View::whole(source.shape));
}

void broadcast_input_to(KernelContext& context) {
  const Tensor& input = context.input(0);
  const Shape shape = filled_shape(to_dims(context.input(1)));
  require_broadcast_to(input.shape(), shape);
  if (shape.num_elements() == input.size()) return context.set_output(0, input.reshaped(shape));
  const View source{shape, View::whole(input.shape()).broadcast_strides(shape.rank())};
  copy_view(context, input, source, context.allocate_output(0, input.dtype(), shape),
            View::whole(shape));
}

Kernel make_one_hot(const KernelSetup& setup) {
  return [given_axis = setup.node.attr<std::int64_t>("axis")](KernelContext& context) {
    const Tensor indices = as_int64(context.input(0));
    const std::int64_t depth = scalar_index(context.input(1), "the depth");
    if (depth < 0) reject("the depth {} is negative", depth);
    const Tensor& on = context.input(2);
    const Tensor& off = context.input(3);
    require_rank(on.shape(), 0, "on_value");
    require_rank(off.shape(), 0, "off_value");
    const int axis = one_hot_axis(indices.shape(), given_axis);
    Tensor& output =
        context.allocate_output(0, on.dtype(), stacked_shape(indices.shape(), depth, axis));
    if (output.size() == 0) return;
    const std::int64_t inner = extent(indices.shape(), axis, indices.rank());
    const std::int64_t* const hot = indices.values<std::int64_t>().data();
    dispatch_storage(on.dtype(), [&]<class T>() {
      T* const to = static_cast<T*>(output.mutable_data());
      const std::int64_t plane = depth * inner;
      const auto write_planes = [&](std::int64_t begin, std::int64_t end) {
        fill_elements(on.dtype(), off.data(), to + begin * plane, (end - begin) * plane);
        for (std::int64_t outer = begin; outer < end; ++outer) {
          for (std::int64_t i = 0; i < inner; ++i) {
            const std::int64_t index = hot[outer * inner + i];
            if (index >= 0 && index < depth)
              to[outer * plane + index * inner + i] = *static_cast<const T*>(on.data());
          }
        }
      };
      context.parallel_for(indices.size() / inner, inner + kNsPerByte * sizeof(T) * plane,
                           write_planes);
    });
  };
}

void lin_space(KernelContext& context) {
  for (int i = 0; i < 2; ++i) require_rank(context.input(i).shape(), 0, "a bound");
  const std::int64_t count = scalar_index(context.input(2), "num");
  if (count < 1) reject("num must be positive, but is {}", count);
  const DType dtype = context.input(0).dtype();
  Tensor output(widened(dtype), {count});
  dispatch(kFloats, output.dtype(), [&]<class T>() {
    const T start = cast(context.input(0), output.dtype()).item<T>();
    const T stop = cast(context.input(1), output.dtype()).item<T>();
    const std::span<T> values = output.mutable_values<T>();
    const T step = (stop - start) / static_cast<T>(std::max<std::int64_t>(count - 1, 1));
    for (std::int64_t i = 1; i < count; ++i) values[i] = start + step * static_cast<T>(i);
    values.back() = stop;
    values.front() = start;
  });
  context.set_output(0, cast(output, dtype));
}

}  // namespace

void add_expansion_kernels(Device& device) {
  device.add_simple("Tile", tile_input);
  device.add_simple("BroadcastTo", broadcast_input_to);
  device.add("OneHot", make_one_hot);
  device.add_simple("LinSpace", lin_space);
}

}  // namespace headrace::cpu

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/array/partitions.h"
#include "ops/cpu/base/view_copy.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {
namespace {

void concat_axis_first(KernelContext& context) {
  Shape shape = context.input(1).shape();
  require_lenient_scalar(context.input(0).shape(), "the axis");
  const int axis = normalize_axis(to_dims(context.input(0))[0], shape.rank());
  for (int i = 2; i < context.input_count(); ++i)
    shape = concatenated_shape(shape, context.input(i).shape(), axis);
  Tensor& output = context.allocate_output(0, context.input(1).dtype(), shape);
  std::int64_t first = 0;
  for (int i = 1; i < context.input_count(); ++i) {
    const Tensor& part = context.input(i);
    copy_view(context, part, View::whole(part.shape()), output,
              narrowed(View::whole(shape), axis, first, part.shape()[axis]));
    first += part.shape()[axis];
  }
}

Kernel make_split_v(const KernelSetup& setup) {
  return [parts = std::ssize(setup.node.outputs)](KernelContext& context) {
    const Tensor& input = context.input(0);
    const Dims axes = to_dims(context.input(2));
    if (axes.size() != 1) reject("the axis must be a single value, but has {}", axes.size());
    const int axis = normalize_axis(axes[0], input.rank());
    require_rank(context.input(1).shape(), 1, "the sizes");
    const Tensor given = as_int64(context.input(1));
    const View whole = View::whole(input.shape());
    std::int64_t first = 0;
    int port = 0;
    for (const std::int64_t size :
         split_sizes(given.values<std::int64_t>(), input.shape()[axis], parts)) {
      const View part = narrowed(whole, axis, first, size);
      copy_view(context, input, part, context.allocate_output(port++, input.dtype(), part.shape),
                View::whole(part.shape));
      first += size;
    }
  };
}

Kernel make_dynamic_partition(const KernelSetup& setup) {
  return [parts = std::ssize(setup.node.outputs)](KernelContext& context) {
    const Tensor& data = context.input(0);
    const Shape row = shape_after(data.shape(), context.input(1).shape(), "the data");
    const auto partitions = context.input(1).values<std::int32_t>();
    std::vector<std::int64_t> counts(parts);
    for (const std::int32_t part : partitions) {
      if (part < 0 || part >= parts) reject("partition {} is not in [0, {})", part, parts);
      ++counts[part];
    }
    dispatch_storage(data.dtype(), [&]<class T>() {
      std::vector<T*> ends(parts);
      for (int part = 0; part < parts; ++part) {
        const Shape shape = chained_shape({counts[part]}, row);
        ends[part] =
            static_cast<T*>(context.allocate_output(part, data.dtype(), shape).mutable_data());
      }
      const std::int64_t length = row.num_elements();
      const T* from = static_cast<const T*>(data.data());
      for (const std::int32_t part : partitions) {
        context.cancellation().check(2 + length / 4);
        ends[part] = std::copy_n(from, length, ends[part]);
        from += length;
      }
    });
  };
}

/// Of equal indices the last wins, and rows that no index names are zero.
void dynamic_stitch(KernelContext& context) {
  const int count = context.input_count() / 2;
  Shape row = Shape::unknown();
  std::int64_t rows = 0;
  for (int i = 0; i < count; ++i) {
    row = row.merged_with(
        shape_after(context.input(count + i).shape(), context.input(i).shape(), "the data"));
    rows = stitched_rows(rows, context.input(i).values<std::int32_t>());
  }
  Tensor merged = Tensor::zeros(context.input(count).dtype(), chained_shape({rows}, row));
  const std::int64_t length = row.num_elements();
  dispatch_storage(merged.dtype(), [&]<class T>() {
    T* const to = static_cast<T*>(merged.mutable_data());
    for (int i = 0; i < count; ++i) {
      const T* from = static_cast<const T*>(context.input(count + i).data());
      for (const std::int32_t index : context.input(i).values<std::int32_t>()) {
        context.cancellation().check(5 + length / 4);
        std::copy_n(from, length, to + index * length);
        from += length;
      }
    }
  });
  context.set_output(0, std::move(merged));
}

}  // namespace

void add_partition_kernels(Device& device) {
  device.add_simple("Concat", concat_axis_first);
  device.add("SplitV", make_split_v);
  device.add("DynamicPartition", make_dynamic_partition);
  for (const char* op : {"DynamicStitch", "ParallelDynamicStitch"})
    device.add_simple(op, dynamic_stitch);
}

}  // namespace headrace::cpu

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/transpose.h"
#include "ops/cpu/control/tensor_list.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/joins.h"
#include "ops/shapes/slices.h"

namespace headrace::cpu {
namespace {

Kernel make_shape(const KernelSetup& setup) {
  return [dtype = setup.node.outputs[0].dtype](KernelContext& context) {
    context.set_output(0, index_vector(dtype, context.input(0).shape()));
  };
}

Kernel make_size(const KernelSetup& setup) {
  return [dtype = setup.node.outputs[0].dtype](KernelContext& context) {
    context.set_output(0, index_vector(dtype, {context.input(0).size()}).reshaped({}));
  };
}

void rank(KernelContext& context) {
  context.set_output(0, Tensor::scalar<std::int32_t>(context.input(0).rank()));
}

void reshape(KernelContext& context) {
  const Tensor& input = context.input(0);
  context.set_output(0, input.reshaped(reshaped_shape(input.shape(), to_dims(context.input(1)))));
}

void expand_dims(KernelContext& context) {
  const Tensor& input = context.input(0);
  context.set_output(0, input.reshaped(expanded_shape(input.shape(), to_dims(context.input(1)))));
}

Kernel make_squeeze(const KernelSetup& setup) {
  return [axes = setup.node.list_attr<std::int64_t>("squeeze_dims")](KernelContext& context) {
    context.set_output(0,
                       context.input(0).reshaped(squeezed_shape(context.input(0).shape(), axes)));
  };
}

void output_filled(KernelContext& context, const Shape& shape, const Tensor& value) {
  Tensor& output = context.allocate_output(0, value.dtype(), shape);
  copy_strided(context, value.data(), {output.size()}, {0}, output);
}

void fill(KernelContext& context) {
  require_lenient_scalar(context.input(1).shape(), "the value");
  output_filled(context, filled_shape(to_dims(context.input(0))), context.input(1));
}

Kernel fill_like_input(const Tensor& value) {
  return
      [value](KernelContext& context) { output_filled(context, context.input(0).shape(), value); };
}

Kernel make_zeros_like(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  if (dtype == DType::kVariant) return output_zeros_like_list;
  if (is_handle(dtype)) fail_unsupported(dtype);
  return fill_like_input(Tensor::zeros(dtype, {}));
}

Kernel make_ones_like(const KernelSetup& setup) {
  return fill_like_input(cast(Tensor::scalar(1), setup.node.outputs[0].dtype));
}

void range(KernelContext& context) {
  for (int i = 0; i < 3; ++i) require_lenient_scalar(context.input(i).shape(), "a bound");
  const DType dtype = context.input(0).dtype();
  const DType wide = contains(kInts, dtype) ? DType::kInt64 : widened(dtype);
  Tensor values(wide, {range_length(context.input(0), context.input(1), context.input(2))});
  dispatch(kFloats | TypeList<std::int64_t>(), wide, [&]<class T>() {
    const T start = cast(context.input(0), wide).item<T>();
    const T delta = cast(context.input(2), wide).item<T>();
    for (std::int64_t i = 0; T & value : values.mutable_values<T>())
      value = start + static_cast<T>(i++) * delta;
  });
  context.set_output(0, cast(values, dtype));
}

void transpose(KernelContext& context) {
  require_rank(context.input(1).shape(), 1, "the permutation");
  context.set_output(0, transposed(context, context.input(0), to_dims(context.input(1))));
}

/// Lays the first `count` inputs side by side, each cut into as many rows as the output has
/// before `axis`.
void output_joined(KernelContext& context, const Join& join) {
  const DType dtype = context.input(0).dtype();
  Tensor& output = context.allocate_output(0, dtype, join.shape);
  if (output.size() == 0) return;
  const std::int64_t rows = extent(join.shape, 0, join.axis);
  const std::int64_t row_length = output.size() / rows;
  dispatch_storage(dtype, [&]<class T>() {
    T* to = static_cast<T*>(output.mutable_data());
    const auto join_rows = [&](std::int64_t begin, std::int64_t end) {
      std::int64_t offset = 0;
      for (int i = 0; i < join.count; ++i) {
        const T* from = static_cast<const T*>(context.input(i).data());
        const std::int64_t length = context.input(i).size() / rows;
        for (std::int64_t row = begin; row < end; ++row) {
          std::copy_n(from + row * length, length, to + row * row_length + offset);
        }
        offset += length;
      }
    };
    context.parallel_for(rows, 2 * kNsPerByte * sizeof(T) * row_length, join_rows);
  });
}

Kernel make_pack(const KernelSetup& setup) {
  return [axis = setup.node.attr<std::int64_t>("axis")](KernelContext& context) {
    output_joined(context, Join::stacking(context, axis));
  };
}

void concat(KernelContext& context) { output_joined(context, Join::concatenating(context)); }

Kernel make_slices(const KernelSetup& setup) {
  return [slicer = Slicer(setup.node), data = Slicer::data_input(setup.node),
          ports = std::ssize(setup.node.outputs)](KernelContext& context) {
    std::array<Dims, 3> indices;
    for (int i = 0, next = 0; i < context.input_count(); ++i) {
      if (i != data) indices[next++] = to_dims(context.input(i));
    }
    const Tensor& input = context.input(data);
    for (int port = 0; port < ports; ++port) {
      const View view = slicer.view(input.shape(), indices, port);
      // All of the input, as in `x[..., None]`, need not be copied.
      if (view.shape.num_elements() == input.size() && view.offset == 0) {
        context.set_output(port, input.reshaped(view.shape));
        continue;
      }
      copy_strided(context, element_at(input.data(), input.dtype(), view.offset), view.shape,
                   view.strides, context.allocate_output(port, input.dtype(), view.shape));
    }
  };
}

}  // namespace

void add_array_kernels(Device& device) {
  device.add("Shape", make_shape);
  device.add("Size", make_size);
  device.add_simple("Rank", rank);
  device.add_simple("Reshape", reshape);
  device.add_simple("ExpandDims", expand_dims);
  device.add("Squeeze", make_squeeze);
  device.add_simple("Fill", fill);
  device.add("ZerosLike", make_zeros_like);
  device.add("OnesLike", make_ones_like);
  device.add_simple("Range", range);
  device.add_simple("Transpose", transpose);
  device.add("Pack", make_pack);
  device.add_simple("ConcatV2", concat);
  for (const char* op : {"Slice", "Split", "StridedSlice", "Unpack"}) device.add(op, make_slices);
}

}  // namespace headrace::cpu

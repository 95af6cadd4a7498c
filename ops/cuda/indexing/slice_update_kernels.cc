#include "core/elements.h"
#include "ops/array/slice_updates.h"
#include "ops/cuda/indexing/indexing_kernels.h"
#include "ops/cuda/runtime/launch.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

namespace headrace::cuda {
namespace {

// As in indexing/block_update.cuh.
constexpr int kMostBlockAxes = 8;
using PerBlockAxis = std::array<std::int64_t, kMostBlockAxes>;

struct BlockAxes {
  std::int64_t rank;
  PerBlockAxis dims = {};
  PerBlockAxis from_strides = {};
  PerBlockAxis to_strides = {};
};

struct BlockMoves {
  PerBlockAxis lasts = {};
  PerBlockAxis strides = {};
};

/// A copy between views of one shape. Starts on the device may move the target.
struct BlockCopy {
  View source;
  View target;
  const Tensor* starts = nullptr;
  BlockMoves moves = {};
};

/// Counts in the widest words that the rows and all steps are multiples of, and returns their size.
std::size_t widen_words(BlockAxes& axes, BlockCopy& copy, std::size_t element) {
  const std::int64_t last = axes.rank - 1;
  if (axes.from_strides[last] != 1 || axes.to_strides[last] != 1) return element;
  std::vector<std::int64_t*> counts = {&axes.dims[last], &copy.source.offset, &copy.target.offset};
  for (int axis = 0; axis < last; ++axis)
    counts.insert(counts.end(), {&axes.from_strides[axis], &axes.to_strides[axis]});
  for (std::int64_t& stride : copy.moves.strides) counts.push_back(&stride);
  std::size_t any_bits = 0;
  for (const std::int64_t* count : counts) any_bits |= std::abs(*count) * element;
  const std::size_t word = widest_word(any_bits);
  for (std::int64_t* count : counts) *count /= static_cast<std::int64_t>(word / element);
  return word;
}

void write_block(const Tensor& from, const Tensor& to, BlockCopy copy) {
  if (copy.target.shape.num_elements() == 0) return;
  Dims dims = copy.target.shape;
  std::array strides = {copy.source.strides, copy.target.strides};
  join_axes(dims, strides);
  if (dims.size() > kMostBlockAxes) {
    Shape part(dims);
    part[0] = 1;
    for (std::int64_t i = 0; i < dims[0]; ++i) {
      write_block(from, to,
                  {{part, strides[0], copy.source.offset + i * strides[0][0]},
                   {part, strides[1], copy.target.offset + i * strides[1][0]},
                   copy.starts,
                   copy.moves});
    }
    return;
  }
  BlockAxes axes{dims.size()};
  std::ranges::copy(dims, axes.dims.begin());
  std::ranges::copy(strides[0], axes.from_strides.begin());
  std::ranges::copy(strides[1], axes.to_strides.begin());
  const std::size_t element = size_of(to.dtype());
  const auto word = static_cast<std::int64_t>(widen_words(axes, copy, element));
  const std::int64_t count =
      copy.target.shape.num_elements() * static_cast<std::int64_t>(element) / word;
  const DType start = copy.starts ? copy.starts->dtype() : DType::kInt32;
  launch_over(count,
              find_kernel("block_update", "write_block", block_update_definitions(word, start)),
              static_cast<const std::byte*>(from.data()) + copy.source.offset * word,
              static_cast<std::byte*>(Gpu::address(to)) + copy.target.offset * word, count, axes,
              copy.starts ? Gpu::address(*copy.starts) : nullptr, copy.moves);
}

Kernel make_dynamic_update(const GpuSetup& setup) {
  return [otherwise = on_the_host(setup)](KernelContext& context) {
    const Shape& whole = context.input(0).shape();
    const Tensor& update = context.input(1);
    const Tensor& starts = context.input(2);
    if (whole.rank() > kMostBlockAxes ||
        !contains(TypeList<std::int32_t, std::int64_t>(), starts.dtype()))
      return otherwise(context);
    check_dynamic_block(whole, update.shape(), starts.shape());
    BlockCopy copy{
        View::whole(update.shape()), {update.shape(), row_major_strides(whole)}, &starts};
    for (int axis = 0; axis < whole.rank(); ++axis) {
      copy.moves.lasts[axis] = whole[axis] - update.shape()[axis];
      if (copy.moves.lasts[axis] > 0) copy.moves.strides[axis] = copy.target.strides[axis];
    }
    Tensor output = changeable_first_input(context);
    write_block(update, output, std::move(copy));
    context.set_output(0, std::move(output));
  };
}

Kernel make_slice_update(const GpuSetup& setup) {
  return [slicer = Slicer(setup.node)](KernelContext& context) {
    const SliceAssignment slice(context, slicer, context.input(0).shape());
    Tensor output = changeable_first_input(context);
    write_block(context.input(4), output, {slice.source, slice.target});
    context.set_output(0, std::move(output));
  };
}

Kernel make_slice_assign(const GpuSetup& setup) {
  return [slicer = Slicer(setup.node),
          outputs_ref = !setup.node.outputs.empty()](KernelContext& context) {
    Gpu& gpu = Gpu::current();
    const Tensor& value = context.input(4);
    Variable& variable = variable_of(context.input(0), value.dtype());
    if (outputs_ref) context.set_output(0, context.input(0));
    const auto lock = lock_resource(variable.mutex);
    variable.check_initialized();
    Tensor& whole = gpu.value_of(variable);
    const SliceAssignment slice(context, slicer, whole.shape());
    if (!gpu.may_overwrite(whole)) whole = gpu.duplicate(whole);
    write_block(value, whole, {slice.source, slice.target});
  };
}

Kernel make_slice_gradient(const GpuSetup& setup) {
  return [slicer = Slicer(setup.node), otherwise = on_the_host(setup)](KernelContext& context) {
    Gpu& gpu = Gpu::current();
    const Shape shape = stated_shape(context.input(0), "the shape");
    const Tensor& gradient = context.input(4);
    const std::array indices{to_dims(context.input(1)), to_dims(context.input(2)),
                             to_dims(context.input(3))};
    const View slice = slicer.view(shape, indices, 0);
    if (slice.shape != gradient.shape()) return otherwise(context);
    Tensor output = gpu.zeros(gradient.dtype(), shape);
    write_block(gradient, output, {View::whole(slice.shape), slice});
    context.set_output(0, std::move(output));
  };
}

}  // namespace

std::string block_update_definitions(std::size_t word, DType index) {
  return fmt::format("{} using Start = {};", word_definition(word), device_type(index));
}

void add_slice_update_kernels(KernelTable& table) {
  table.add("XlaDynamicUpdateSlice", {make_dynamic_update});
  table.add("TensorStridedSliceUpdate", {make_slice_update, {1, 2, 3}});
  for (const char* op : {"StridedSliceAssign", "ResourceStridedSliceAssign"})
    table.add(op, {make_slice_assign, {1, 2, 3}});
  table.add("StridedSliceGrad", {make_slice_gradient, {0, 1, 2, 3}});
}

}  // namespace headrace::cuda

#include "core/elements.h"
#include "ops/cuda/indexing/indexing_kernels.h"
#include "ops/cuda/kernels/strided_copy.h"
#include "ops/cuda/runtime/launch.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/joins.h"

namespace headrace::cuda {
namespace {

void output_filled(KernelContext& context, const Shape& shape, DType dtype, const void* value) {
  constexpr std::int64_t kStoreBytes = 16;
  Tensor output = Gpu::current().allocate(dtype, shape);
  launch_over(ceil_div(static_cast<std::int64_t>(output.byte_size()), kStoreBytes),
              find_kernel("copies", "fill", word_definition(size_of(dtype))), value,
              Gpu::address(output), output.size());
  context.set_output(0, std::move(output));
}

Kernel make_fill(const GpuSetup& /*setup*/) {
  return [](KernelContext& context) {
    const Tensor& value = context.input(1);
    require_lenient_scalar(value.shape(), "the value");
    output_filled(context, filled_shape(to_dims(context.input(0))), value.dtype(), value.data());
  };
}

Kernel make_zeros_like(const GpuSetup& /*setup*/) {
  return [](KernelContext& context) {
    context.set_output(0, Gpu::current().zeros(context.input(0).dtype(), context.input(0).shape()));
  };
}

Kernel make_ones_like(const GpuSetup& setup) {
  return [one = resident_copy(cast(Tensor::scalar(1), setup.node.outputs[0].dtype))](
             KernelContext& context) {
    output_filled(context, context.input(0).shape(), one.dtype(),
                  Gpu::current().keep_for_replays(one));
  };
}

Kernel make_transpose(const GpuSetup& setup) {
  return [otherwise = on_the_host(setup)](KernelContext& context) {
    require_rank(context.input(1).shape(), 1, "the permutation");
    Tensor output = transposed(context.input(0), to_dims(context.input(1)));
    if (!output.has_value()) return otherwise(context);
    context.set_output(0, std::move(output));
  };
}

/// Lays the first `count` inputs side by side, each cut into as many rows as the output has
/// before `axis`.
void output_joined(KernelContext& context, const Join& join) {
  // As in kernels/copies.cuh.
  constexpr int kMostParts = 64;
  struct Part {
    const void* from;
    std::int64_t length;
    std::int64_t offset;
  };

  Gpu& gpu = Gpu::current();
  const Tensor output = gpu.allocate(context.input(0).dtype(), join.shape);
  context.set_output(0, output);
  if (output.size() == 0) return;
  const std::int64_t rows = extent(join.shape, 0, join.axis);
  std::size_t any_bits = 0;
  for (int i = 0; i < join.count; ++i) any_bits |= context.input(i).byte_size() / rows;
  const std::size_t word = widest_word(any_bits);
  const auto row_length = [&](const Tensor& tensor) {
    return static_cast<std::int64_t>(tensor.byte_size() / word) / rows;
  };
  std::int64_t offset = 0;
  for (int first = 0; first < join.count; first += kMostParts) {
    std::array<Part, kMostParts> parts{};
    const int part_count = std::min(kMostParts, join.count - first);
    std::int64_t longest = 0;
    for (int i = 0; i < part_count; ++i) {
      const Tensor& input = context.input(first + i);
      parts[i] = {input.data(), row_length(input), offset};
      offset += parts[i].length;
      longest = std::max(longest, parts[i].length);
    }
    dim3 grid = grid_of(ceil_div(rows * longest, kLaunchThreads));
    grid.y = part_count;
    gpu.launch_with(find_kernel("copies", "join", word_definition(word)), grid,
                    dim3(kLaunchThreads), 0, Gpu::address(output), rows, row_length(output), parts);
  }
}

Kernel make_pack(const GpuSetup& setup) {
  return [axis = setup.node.attr<std::int64_t>("axis")](KernelContext& context) {
    output_joined(context, Join::stacking(context, axis));
  };
}

Kernel make_concat(const GpuSetup& /*setup*/) {
  return [](KernelContext& context) { output_joined(context, Join::concatenating(context)); };
}

}  // namespace

void add_array_kernels(KernelTable& table) {
  table.add("Fill", {make_fill, {0}});
  table.add("ZerosLike", {make_zeros_like});
  table.add("OnesLike", {make_ones_like});
  table.add("Transpose", {make_transpose, {1}});
  table.add("Pack", {make_pack});
  table.add("ConcatV2", {make_concat, {-1}});
  add_variable_gather_kernel(table);
  add_slice_update_kernels(table);
  add_scatter_kernels(table);
  add_scan_kernels(table);
}

}  // namespace headrace::cuda

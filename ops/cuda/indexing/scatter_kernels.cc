#include <bit>

#include "core/elements.h"
#include "ops/array/nd_index.h"
#include "ops/cuda/codegen/indexed_read.h"
#include "ops/cuda/indexing/indexing_kernels.h"
#include "ops/cuda/runtime/launch.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

namespace headrace::cuda {
namespace {

// As in indexing/scatter.cuh.
constexpr int kMostScatterDepth = 8;
constexpr std::int64_t kScatterTeam = 32;

struct SlotAxes {
  std::int64_t depth;
  std::array<std::int64_t, kMostScatterDepth> dims = {};
};

struct Scatter {
  /// Each row of `depth` indices names a slice of `to`.
  void operator()(const Tensor& to, const Tensor& indices, std::int64_t depth,
                  const Tensor& updates) const {
    // Every warp reads all slots, so more of them would not be sooner done.
    constexpr std::int64_t kMostWarps = 2048;
    Gpu& gpu = Gpu::current();
    const std::int64_t rows = indices.size() / depth;
    const std::size_t row_bytes = updates.byte_size() / rows;
    const std::size_t word = adds ? size_of(to.dtype()) : widest_word(row_bytes);
    const std::string definitions =
        scatter_definitions(adds && contains(kFloats, to.dtype())
                                ? fmt::format("using T = {};", device_type(to.dtype()))
                                : std::string(word_definition(word)),
                            indices.dtype(), adds);

    SlotAxes axes{depth};
    std::copy_n(to.shape().begin(), depth, axes.dims.begin());
    const Tensor slots = gpu.allocate(DType::kInt64, {rows});
    int* const flag = drops_too_large ? nullptr : gpu.error_flag(kBadIndexMessage);
    launch_over(rows, find_kernel("scatter", "find_slots", definitions), indices.data(),
                Gpu::address(slots), rows, axes, drops_negative ? nullptr : flag, flag);

    const auto width = static_cast<std::int64_t>(row_bytes / word);
    const std::int64_t bands = ceil_div(width, kScatterTeam);
    const auto owners = static_cast<std::int64_t>(
        std::bit_floor<std::uint64_t>(std::clamp<std::int64_t>(kMostWarps / bands, 1, rows)));
    launch_over(owners * bands * kScatterTeam, find_kernel("scatter", "scatter_rows", definitions),
                updates.data(), slots.data(), Gpu::address(to), rows, width, owners);
  }

  bool adds;
  bool drops_negative;
  bool drops_too_large;
};

Scatter nd_scatter(const Node& node) {
  const bool drops = ignores_bad_indices(node);
  return {node.op != "TensorScatterUpdate", drops, drops};
}

/// Whether the shapes are right, and such as the device's kernels take.
bool suits_nd_scatter(const Shape& whole, const Tensor& indices, const Tensor& updates) {
  return updates.shape() == nd_slices_shape(whole, indices.shape()) && indices.shape().back() > 0 &&
         indices.shape().back() <= kMostScatterDepth && whole.num_elements() > 0;
}

Kernel make_tensor_scatter(const GpuSetup& setup) {
  return
      [scatter = nd_scatter(setup.node), otherwise = on_the_host(setup)](KernelContext& context) {
        const Tensor& indices = context.input(1);
        const Tensor& updates = context.input(2);
        if (!suits_nd_scatter(context.input(0).shape(), indices, updates))
          return otherwise(context);
        Tensor output = changeable_first_input(context);
        if (updates.size() > 0) scatter(output, indices, indices.shape().back(), updates);
        context.set_output(0, std::move(output));
      };
}

Kernel make_scatter_into_zeros(const GpuSetup& setup) {
  return
      [scatter = nd_scatter(setup.node), otherwise = on_the_host(setup)](KernelContext& context) {
        const Tensor& indices = context.input(0);
        const Tensor& updates = context.input(1);
        const Shape shape = stated_shape(context.input(2), "the shape");
        if (!suits_nd_scatter(shape, indices, updates)) return otherwise(context);
        Tensor output = Gpu::current().zeros(updates.dtype(), shape);
        if (updates.size() > 0) scatter(output, indices, indices.shape().back(), updates);
        context.set_output(0, std::move(output));
      };
}

Kernel make_segment_sum(const GpuSetup& setup) {
  return [otherwise = on_the_host(setup)](KernelContext& context) {
    const Tensor& data = context.input(0);
    const Tensor& ids = context.input(1);
    const std::int64_t count = scalar_index(context.input(2), "num_segments");
    if (count <= 0 || data.size() == 0) return otherwise(context);
    const Shape row = shape_after(data.shape(), ids.shape(), "the data");
    Tensor output = Gpu::current().zeros(data.dtype(), chained_shape({count}, row));
    Scatter{.adds = true, .drops_negative = true, .drops_too_large = false}(output, ids, 1, data);
    context.set_output(0, std::move(output));
  };
}

std::string scatter_obstacle(const Module& /*module*/, const Node& node) {
  const bool takes_values =
      node.op == "TensorScatterUpdate" || contains(kFloats | kInts, node.outputs[0].dtype);
  return takes_values && contains(kInts, node.inputs[node.op == "ScatterNd" ? 0 : 1].dtype())
             ? ""
             : kDTypeObstacle;
}

}  // namespace

std::string scatter_definitions(std::string_view word, DType index, bool adds) {
  return fmt::format("{} using Position = {}; constexpr bool kAdds = {};", word, device_type(index),
                     adds);
}

void add_scatter_kernels(KernelTable& table) {
  for (const char* op : {"TensorScatterUpdate", "TensorScatterAdd"})
    table.add(op, {make_tensor_scatter, {}, scatter_obstacle});
  table.add("ScatterNd", {make_scatter_into_zeros, {2}, scatter_obstacle});
  table.add("UnsortedSegmentSum", {make_segment_sum, {2}, scatter_obstacle});
}

}  // namespace headrace::cuda

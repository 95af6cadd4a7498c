#include <bit>

#include "core/elements.h"
#include "ops/cuda/runtime/launch.h"
#include "ops/shapes/array_shapes.h"

namespace headrace::cuda {
namespace {

/// As in kernels/arg_extreme.cuh.
struct Search {
  Search(std::int64_t outer_size, std::int64_t axis_size, std::int64_t inner_size, bool may_split)
      : outer(outer_size), length(axis_size), inner(inner_size) {
    constexpr std::int64_t kWarp = 32;
    constexpr std::int64_t kLeastPerThread = 4;
    constexpr std::int64_t kLeastPerThreadOfPart = 16;  // a second launch must pay for itself
    constexpr std::int64_t kEnoughBlocks = 1024;
    const auto power_of_two = [](std::int64_t wanted, std::int64_t most) {
      return static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(std::min(wanted, most)));
    };
    width = power_of_two(inner, kWarp);
    depth = power_of_two(ceil_div(length, kLeastPerThread), kLaunchThreads / width);
    if (may_split) {
      parts = std::max<std::int64_t>(
          1, std::min(kEnoughBlocks / blocks(), length / (depth * kLeastPerThreadOfPart)));
    }
  }

  std::int64_t blocks() const {
    return ceil_div(outer * parts * ceil_div(inner, width), kLaunchThreads / (width * depth));
  }

  std::int64_t outer;
  std::int64_t length;
  std::int64_t inner;
  std::int64_t parts = 1;
  std::int64_t depth;
  std::int64_t width;
};

Kernel make_arg_extreme(const GpuSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  return [dtype, otherwise = on_the_host(setup),
          definitions =
              fmt::format("{} using Index = {}; constexpr bool kIsMax = {};",
                          real_definitions(setup.node.inputs[0].type().dtype), device_type(dtype),
                          setup.node.op == "ArgMax")](KernelContext& context) {
    constexpr DType kCandidate = DType::kComplex128;  // for its 16 bytes
    const Tensor& input = context.input(0);
    const Shape& shape = input.shape();
    require_rank(context.input(1).shape(), 0, "the axis");
    const int axis = normalize_axis(to_dims(context.input(1))[0], input.rank());
    if (shape[axis] == 0) return otherwise(context);
    Gpu& gpu = Gpu::current();
    const Tensor indices =
        gpu.allocate(dtype, reduced_shape(shape, std::uint64_t{1} << axis, false));
    context.set_output(0, indices);
    if (indices.size() == 0) return;
    const auto launch = [&](const char* name, const Tensor& from, const Search& search,
                            void* partial) {
      gpu.launch_with(find_kernel("arg_extreme", name, definitions), grid_of(search.blocks()),
                      dim3(kLaunchThreads), 0, from.data(), search, partial, Gpu::address(indices));
    };
    const Search search(extent(shape, 0, axis), shape[axis], extent(shape, axis + 1, shape.rank()),
                        true);
    if (search.parts == 1) return launch("search_values", input, search, nullptr);
    const Tensor partial = gpu.allocate(kCandidate, {search.outer, search.parts, search.inner});
    launch("search_values", input, search, Gpu::address(partial));
    launch("search_candidates", partial, Search(search.outer, search.parts, search.inner, false),
           nullptr);
  };
}

std::string arg_extreme_obstacle(const Module& module, const Node& node) {
  if (contains(kComplexes, node.inputs[0].type().dtype)) return "complex numbers have no order";
  return needs_dtype(kInts)(module, node);
}

}  // namespace

void add_arg_extreme_kernels(KernelTable& table) {
  for (const char* op : {"ArgMax", "ArgMin"})
    table.add(op, {make_arg_extreme, {1}, arg_extreme_obstacle});
}

}  // namespace headrace::cuda

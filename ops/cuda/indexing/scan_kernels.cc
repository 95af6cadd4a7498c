#include "ops/cuda/indexing/indexing_kernels.h"
#include "ops/cuda/runtime/launch.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

// The order of a scan follows from its shape alone.
namespace headrace::cuda {
namespace {

// As in indexing/scan.cuh.
struct ScanAxes {
  std::int64_t outer;
  std::int64_t length;
  std::int64_t inner;
  std::int64_t chunk = 0;
  std::int64_t chunks = 0;
  std::int64_t is_reverse = 0;
  std::int64_t is_exclusive = 0;
};

/// Unsigned arithmetic wraps, and its low bits are those of any narrower integer's.
DType scanned_dtype(DType dtype) {
  if (!contains(kInts, dtype)) return widened(dtype);
  return size_of(dtype) == 8 ? DType::kUInt64 : DType::kUInt32;
}

/// Long lines that are too few to fill the device are cut up. Their chunks' totals are scanned
/// first, which gives each chunk what it starts from.
Tensor scanned(const Tensor& input, ScanAxes axes, bool multiplies) {
  constexpr int kWarp = 32;
  constexpr std::int64_t kMostSteps = 128;
  constexpr std::int64_t kEnoughThreads = 1 << 16;
  Gpu& gpu = Gpu::current();
  const int team = axes.inner == 1 && axes.length > kWarp / 2 ? kWarp : 1;
  const std::int64_t threads = axes.outer * axes.inner * team;
  axes.chunk = threads >= kEnoughThreads ? axes.length : kMostSteps * team;
  axes.chunks = ceil_div(axes.length, axes.chunk);
  const auto launch = [&](const void* carries, void* to, void* totals) {
    launch_over(threads * axes.chunks,
                find_kernel("scan", "scan", scan_definitions(input.dtype(), multiplies, team)),
                input.data(), carries, to, totals, axes);
  };
  Tensor carries;
  if (axes.chunks > 1) {
    const Tensor totals =
        gpu.allocate(scanned_dtype(input.dtype()), {axes.outer, axes.chunks, axes.inner});
    launch(nullptr, nullptr, Gpu::address(totals));
    carries = scanned(
        totals,
        {.outer = axes.outer, .length = axes.chunks, .inner = axes.inner, .is_exclusive = 1},
        multiplies);
  }
  Tensor output = gpu.allocate(input.dtype(), input.shape());
  launch(carries.has_value() ? carries.data() : nullptr, Gpu::address(output), nullptr);
  return output;
}

Kernel make_running_total(const GpuSetup& setup) {
  return [is_exclusive = setup.node.attr<bool>("exclusive"),
          is_reverse = setup.node.attr<bool>("reverse"),
          multiplies = setup.node.op == "Cumprod"](KernelContext& context) {
    const Tensor& input = context.input(0);
    const Shape& shape = input.shape();
    const int axis = normalize_axis(scalar_index(context.input(1), "the axis"), shape.rank());
    if (input.size() == 0) return context.set_output(0, input);
    const ScanAxes axes{.outer = extent(shape, 0, axis),
                        .length = shape[axis],
                        .inner = extent(shape, axis + 1, shape.rank()),
                        .is_reverse = is_reverse,
                        .is_exclusive = is_exclusive};
    context.set_output(0, scanned(input, axes, multiplies));
  };
}

}  // namespace

std::string scan_definitions(DType dtype, bool multiplies, int team) {
  const std::string types =
      contains(kInts, dtype) ? fmt::format("{} using Wide = {};", word_definition(size_of(dtype)),
                                           device_type(scanned_dtype(dtype)))
                             : real_definitions(dtype);
  return fmt::format("{} constexpr bool kMultiplies = {}; constexpr int kTeam = {};", types,
                     multiplies, team);
}

void add_scan_kernels(KernelTable& table) {
  for (const char* op : {"Cumsum", "Cumprod"})
    table.add(op, {make_running_total, {1}, needs_dtype(kFloats | kHalves | kInts)});
}

}  // namespace headrace::cuda

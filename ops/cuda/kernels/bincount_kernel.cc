#include <bit>

#include "core/elements.h"
#include "ops/cuda/runtime/launch.h"

namespace headrace::cuda {
namespace {

class Bincount {
 public:
  explicit Bincount(const GpuSetup& setup)
      : dtype_(setup.node.outputs[0].dtype),
        otherwise_(on_the_host(setup)),
        zeros_(resident_copy(Tensor::zeros(DType::kUInt8, {kSharedBytes}))) {}

  void operator()(KernelContext& context) const {
    const Tensor& input = context.input(0);
    const std::int64_t size = context.input(1).item<std::int32_t>();
    const Tensor& weights = context.input(2);
    const bool is_weighted = weights.size() != 0;
    if (size < 0 || (is_weighted && weights.size() != input.size())) return otherwise_(context);
    Gpu& gpu = Gpu::current();
    Tensor bins = gpu.allocate(dtype_, {size});
    const Values values{input.data(), input.size(), size, gpu.error_flag("a value is negative")};
    if (is_weighted && contains(kFloats, dtype_)) {
      add_floats(values, weights.data(), bins);
    } else {
      const bool is_wide =
          is_weighted ? dtype_ == DType::kInt64 : !std::in_range<std::uint32_t>(values.count);
      add_integers(values, is_weighted ? weights.data() : nullptr,
                   is_wide ? DType::kUInt64 : DType::kUInt32, bins);
    }
    context.set_output(0, std::move(bins));
  }

 private:
  // As in kernels/bincount.cuh.
  static constexpr std::int64_t kTallyThreads = 1024;
  static constexpr std::int64_t kSharedBytes = 48000;
  struct Values {
    const void* at;
    std::int64_t count;
    std::int64_t size;
    int* is_negative;
  };

  const std::shared_ptr<const Function>& kernel(std::string_view name,
                                                DType counter = DType::kUInt32) const {
    std::shared_ptr<const Function>& known = kernels_[{name, counter}];
    if (!known) {
      known = find_kernel("bincount", name,
                          fmt::format("using T = {}; using Count = {};", device_type(dtype_),
                                      device_type(counter)));
    }
    return known;
  }

  /// Blocks are large and few, since each clears and merges a whole histogram.
  template <class... Arguments>
  static void tally(const std::shared_ptr<const Function>& function, unsigned grid_rows,
                    const Values& values, Arguments... arguments) {
    constexpr std::int64_t kLeastPerThread = 4;  // one load
    constexpr std::int64_t kResidentBlocks = 2;
    const dim3 grid = grid_of(std::min(ceil_div(values.count, kTallyThreads * kLeastPerThread),
                                       kResidentBlocks * Context::get().multiprocessors));
    Gpu::current().launch_with(function, dim3(grid.x, grid_rows), dim3(kTallyThreads), 0, values,
                               arguments...);
  }

  void add_integers(const Values& values, const void* weights, DType counter,
                    const Tensor& bins) const {
    Gpu& gpu = Gpu::current();
    if (std::cmp_less_equal(values.size * size_of(counter), kSharedBytes)) {
      return tally(kernel("count_at_once", counter), 1, values, weights,
                   gpu.keep_for_replays(zeros_), gpu.arrivals(), Gpu::address(bins));
    }
    const bool is_direct = contains(kInts, dtype_) && size_of(dtype_) == size_of(counter);
    const Tensor counters = is_direct ? bins : gpu.allocate(counter, bins.shape());
    gpu.zero(Gpu::address(counters), counters.byte_size());
    tally(kernel("count_values", counter), 1, values, weights, Gpu::address(counters));
    if (is_direct) return;
    launch_over(values.size, kernel("convert_counters", counter), counters.data(),
                Gpu::address(bins), values.size);
  }

  void add_floats(const Values& values, const void* weights, const Tensor& bins) const {
    Gpu& gpu = Gpu::current();
    const int bits =
        62 - static_cast<int>(std::bit_width(static_cast<std::uint64_t>(values.count)));
    // Two limbs of 64 bits and an exponent for each bin, which one call clears.
    const Tensor scratch = gpu.zeros(DType::kUInt32, {5, values.size});
    void* limbs = Gpu::address(scratch);
    void* exponents = element_at(limbs, DType::kUInt64, 2 * values.size);
    tally(kernel("find_exponents"), 1, values, weights, exponents);
    tally(kernel("add_limbs"), 2, values, weights, exponents, bits, limbs);
    launch_over(values.size, kernel("join_limbs"), limbs, exponents, bits, Gpu::address(bins),
                values.size);
  }

  DType dtype_;
  Kernel otherwise_;
  Tensor zeros_;  // counters that each launch leaves at zero, which saves one that clears them
  // Guarded by the run mutex.
  mutable std::map<std::pair<std::string_view, DType>, std::shared_ptr<const Function>> kernels_;
};

}  // namespace

void add_bincount_kernel(KernelTable& table) {
  table.add("Bincount", {[](const GpuSetup& setup) -> Kernel { return Bincount(setup); },
                         {1},
                         needs_dtype(kFloats | TypeList<std::int32_t, std::int64_t>())});
}

}  // namespace headrace::cuda

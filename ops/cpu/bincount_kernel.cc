#include "core/dispatch.h"
#include "ops/cpu/kernels.h"
#include "ops/cpu/reduce.h"

namespace headrace::cpu {
namespace {

constexpr std::int64_t kBlock = 256;  // values that are examined together before they are counted
constexpr double kNsPerValue = 0.7;

struct Extremes {
  explicit Extremes(std::span<const std::int32_t> values) : least(values[0]), most(values[0]) {
    for (const std::int32_t value : values) {
      least = std::min(least, value);
      most = std::max(most, value);
    }
  }
  std::int32_t least;
  std::int32_t most;
};

/// `bins` has one more at its end, for the values that are dropped. With no weights, each is 1.
template <class T>
void accumulate(std::span<const std::int32_t> values, const T* weights, std::int32_t size,
                T* bins) {
  for (std::size_t first = 0; first < values.size(); first += kBlock) {
    const auto block = values.subspan(first, std::min<std::size_t>(kBlock, values.size() - first));
    // This pass is vectorized, and often settles the whole block.
    const Extremes range(block);
    if (range.least < 0) reject("the value {} is negative", range.least);
    if (range.least >= size) continue;
    if (weights) {
      for (std::size_t i = 0; i < block.size(); ++i)
        bins[std::min(block[i], size)] += weights[first + i];
    } else if (range.least == range.most) {
      bins[range.least] += static_cast<T>(block.size());
    } else if (range.most < size) {
      for (const std::int32_t value : block) ++bins[value];
    } else {
      for (const std::int32_t value : block) ++bins[std::min(value, size)];
    }
  }
}

/// One histogram for each part of the values. The parts follow from the sizes alone, so that sums
/// of weights round alike on any number of threads.
template <class T>
Tensor partial_histograms(const KernelContext& context, std::span<const std::int32_t> values,
                          const T* weights, std::int32_t size) {
  constexpr std::int64_t kLeastPart = 16384;
  constexpr std::int64_t kValuesPerBin = 4;  // with fewer, merging would cost as much as counting
  const std::int64_t count = std::ssize(values);
  const std::int64_t width = std::int64_t{size} + 1;
  const std::int64_t parts =
      std::clamp<std::int64_t>(count / std::max(kLeastPart, kValuesPerBin * width), 1, 256);
  Tensor histograms(kDTypeOf<T>, {parts, width});
  T* bins = histograms.mutable_values<T>().data();
  const double ns = kNsPerValue * static_cast<double>(count) / static_cast<double>(parts);
  context.parallel_for(parts, ns, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t part = begin; part < end; ++part) {
      const std::int64_t first = count * part / parts;
      std::fill_n(bins + part * width, width, T(0));
      accumulate(values.subspan(first, count * (part + 1) / parts - first),
                 weights ? weights + first : nullptr, size, bins + part * width);
    }
  });
  return histograms;
}

Kernel make_bincount(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  return
      [weight_adder = make_reducer(Reduction::kSum, dtype),
       counter = make_reducer(Reduction::kSum, DType::kInt32),
       long_counter = make_reducer(Reduction::kSum, DType::kInt64), dtype](KernelContext& context) {
        const auto values = context.input(0).values<std::int32_t>();
        const std::int32_t size = context.input(1).item<std::int32_t>();
        const Tensor& weights = context.input(2);
        if (size < 0) reject("the size {} is negative", size);
        const auto histogram = [&]<class T>(const T* data, const Reducer& adder) {
          return reduce(context, adder, partial_histograms(context, values, data, size), 1);
        };
        Tensor bins;
        if (weights.size() == 0) {
          // Counting in integers is exact, where a float would stop at 2^24.
          bins = std::in_range<std::int32_t>(values.size())
                     ? histogram(static_cast<const std::int32_t*>(nullptr), counter)
                     : histogram(static_cast<const std::int64_t*>(nullptr), long_counter);
        } else if (weights.size() == std::ssize(values)) {
          bins = dispatch(kFloats | TypeList<std::int32_t, std::int64_t>(), dtype, [&]<class T>() {
            return histogram(weights.values<T>().data(), weight_adder);
          });
        } else {
          reject("there are {} weights for {} values", weights.size(), values.size());
        }
        context.set_output(0, cast(Tensor::view(bins.dtype(), {size}, bins.data()), dtype).owned());
      };
}

}  // namespace

void add_bincount_kernel(Device& device) { device.add("Bincount", make_bincount); }

}  // namespace headrace::cpu

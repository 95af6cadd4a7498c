#include <bit>
#include <cstring>
#include <limits>

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/math/reduce.h"

namespace headrace::cpu {
namespace {

constexpr std::int64_t kBlock = 1024;  // values that are examined together before they are counted
constexpr double kNsPerValue = 0.7;

using Values = std::span<const std::int32_t>;

struct Extremes {
  explicit Extremes(Values values) {
    for (const std::int32_t value : values) {
      least = std::min(least, value);
      most = std::max(most, value);
    }
  }
  std::int32_t least = std::numeric_limits<std::int32_t>::max();
  std::int32_t most = 0;
};

/// A value that a few samples agree on, or -1.
std::int32_t frequent_value(Values block) {
  const auto sample = [&](std::size_t quarter) { return block[(block.size() - 1) * quarter / 4]; };
  if (sample(0) == sample(2) || sample(0) == sample(4)) return sample(0);
  return sample(1) == sample(3) ? sample(1) : -1;
}

/// Reads several indices before it stores, so that their loads need not wait to be told apart.
template <class T>
void increment(const std::int32_t* indices, std::size_t count, T* bins) {
  constexpr std::size_t kPairs = 8;
  std::size_t done = 0;
  for (; done + 2 * kPairs <= count; done += 2 * kPairs) {
    std::array<std::uint64_t, kPairs> pairs;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kPairs; ++i)
      std::memcpy(&pairs[i], indices + done + 2 * i, sizeof(pairs[i]));
#pragma GCC unroll 8
    for (const std::uint64_t pair : pairs) {
      ++bins[static_cast<std::uint32_t>(pair)];
      ++bins[pair >> 32];
    }
  }
  for (; done < count; ++done) ++bins[indices[done]];
}

/// One bit for each of 64 bytes that are 0 or 1.
std::uint64_t bit_mask(const std::uint8_t* flags) {
  constexpr std::uint64_t kGatherLowBits = 0x0102040810204080;  // into the product's top byte
  std::uint64_t mask = 0;
  for (int word = 0; word < 8; ++word) {
    std::uint64_t bytes = 0;
    std::memcpy(&bytes, flags + 8 * word, sizeof(bytes));
    mask |= (bytes * kGatherLowBits >> 56) << (8 * word);
  }
  return mask;
}

template <class T>
void count_block(Values block, bool is_in_range, std::int32_t size, T* bins) {
  const std::int32_t frequent = frequent_value(block);
  if (is_in_range && frequent < 0) return increment(block.data(), block.size(), bins);
  // The frequent value and those out of range are dealt with in vectors, and the rest are marked.
  std::array<std::uint8_t, kBlock> is_left{};
  std::int32_t frequent_count = 0;
  for (std::size_t i = 0; i < block.size(); ++i) {
    const std::int32_t value = block[i];
    frequent_count += static_cast<std::int32_t>(value == frequent);
    is_left[i] = static_cast<std::uint8_t>((value != frequent) & (value < size));
  }
  if (frequent >= 0 && frequent < size) bins[frequent] += frequent_count;
  for (std::size_t first = 0; first < block.size(); first += 64) {
    for (std::uint64_t left = bit_mask(&is_left[first]); left != 0; left &= left - 1) {
      ++bins[block[first + std::countr_zero(left)]];
    }
  }
}

/// With no weights, each is 1.
template <class T>
void accumulate(Values values, const T* weights, std::int32_t size, T* bins) {
  for (std::size_t first = 0; first < values.size(); first += kBlock) {
    const Values block =
        values.subspan(first, std::min<std::size_t>(kBlock, values.size() - first));
    const Extremes range(block);
    if (range.least < 0) reject("the value {} is negative", range.least);
    if (range.least >= size) continue;
    if (!weights) {
      count_block(block, range.most < size, size, bins);
      continue;
    }
    for (std::size_t i = 0; i < block.size(); ++i) {
      if (block[i] < size) bins[block[i]] += weights[first + i];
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
  const std::int64_t width = size;
  const std::int64_t parts =
      std::clamp<std::int64_t>(count / std::max(kLeastPart, kValuesPerBin * width), 1, 256);
  Tensor histograms(kDTypeOf<T>, {parts, width});
  T* bins = histograms.mutable_values<T>().data();
  if (parts == 1) {  // perhaps a long one, with as many bins as values
    constexpr std::int64_t kValuesPerCheck = 256 * kBlock;
    std::fill_n(bins, width, T(0));
    for (std::int64_t first = 0; first < count; first += kValuesPerCheck) {
      const std::int64_t length = std::min(kValuesPerCheck, count - first);
      accumulate(values.subspan(first, length), weights ? weights + first : nullptr, size, bins);
      context.cancellation().check(4 * length);
    }
    return histograms;
  }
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
        context.set_output(0, cast(bins, dtype).reshaped({size}));
      };
}

}  // namespace

void add_bincount_kernel(Device& device) { device.add("Bincount", make_bincount); }

}  // namespace headrace::cpu

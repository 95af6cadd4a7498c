#pragma once

#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/pooled_vector.h"
#include "ops/quantization/ranges.h"

// A channel is the elements that share one range: all of them, or one position along an axis.
namespace headrace::cpu {

/// How many elements in a row belong to one channel.
inline std::int64_t channel_run(const Shape& shape, std::int64_t axis) {
  return extent(shape, static_cast<int>(axis + 1), shape.rank());
}

/// Gives `formula(x, parameters)` for each element, with the parameters of its channel.
template <class T, class Parameters, class Formula>
Tensor map_by_channel(const KernelContext& context, const Tensor& input, std::int64_t axis,
                      const PooledVector<Parameters>& channels, const Formula& formula) {
  Tensor result(input.dtype(), input.shape());
  const std::int64_t run = channel_run(input.shape(), axis);
  T* const all = result.mutable_values<T>().data();
  context.parallel_for(result.size(), 0.5, [&](std::int64_t begin, std::int64_t end) {
    const T* __restrict const in = input.values<T>().data();
    T* __restrict const out = all;
    while (begin < end) {
      const std::int64_t channel = begin / run % std::ssize(channels);
      const Parameters* __restrict const first = &channels[channel];
      const std::int64_t count =
          std::min(end - begin, run == 1 ? std::ssize(channels) - channel : run - begin % run);
      if (run == 1) {
        for (std::int64_t i = 0; i < count; ++i) out[begin + i] = formula(in[begin + i], first[i]);
      } else {
        const Parameters own = *first;
        for (std::int64_t i = begin; i < begin + count; ++i) out[i] = formula(in[i], own);
      }
      begin += count;
    }
  });
  return result;
}

/// A NaN stays, and the ends may be in the wrong order.
template <class T>
T clamped_to(T x, T low, T high) {
  return std::max(std::min(x, high), low);
}

/// Zeroes the gradient wherever the input lies outside its channel's `low` and `high`.
template <class T, class Parameters>
Tensor gradient_inside_ranges(const KernelContext& context, const Tensor& gradient,
                              const Tensor& input, std::int64_t axis,
                              const PooledVector<Parameters>& channels) {
  Tensor result =
      map_by_channel<T>(context, input, axis, channels, [](T x, const Parameters& range) {
        return ((x >= range.low) & (x <= range.high)) ? T(1) : T(0);
      });
  context.parallel_for(result.size(), 0.2,
                       [dy = gradient.values<T>().data(), out = result.mutable_values<T>().data()](
                           std::int64_t begin, std::int64_t end) {
                         std::transform(out + begin, out + end, dy + begin, out + begin,
                                        std::multiplies());
                       });
  return result;
}

}  // namespace headrace::cpu

#pragma once

#include <headrace/kernel.h>

#include "core/philox.h"

// Random numbers as TensorFlow makes them from Philox's words. Each element has its own place in
// the generator's sequence, so the threads do not matter.
namespace headrace::cpu {

/// No element uses more calls of the generator than this.
inline constexpr std::uint64_t kPhiloxCallsPerElement = 256;

/// The two doubles that one call of the generator gives.
std::array<double, 2> uniform_doubles(const Philox::Words& words);
std::array<double, 2> normal_doubles(const Philox::Words& words);

/// Fills `output`, and throws if the distribution lacks its dtype.
using Distribution = void (*)(const KernelContext& context, const Philox& generator,
                              Tensor& output);

/// In [0, 1).
void fill_uniform(const KernelContext& context, const Philox& generator, Tensor& output);
void fill_normal(const KernelContext& context, const Philox& generator, Tensor& output);
/// Values that are two deviations or more from 0 are drawn again.
void fill_truncated_normal(const KernelContext& context, const Philox& generator, Tensor& output);
/// Any value of an integer dtype of 32 or 64 bits.
void fill_random_bits(const KernelContext& context, const Philox& generator, Tensor& output);
/// From the context's last input but one up to, but without, its last.
void fill_uniform_ints(const KernelContext& context, const Philox& generator, Tensor& output);

}  // namespace headrace::cpu

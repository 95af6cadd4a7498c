#include "ops/cpu/state/distributions.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/shapes/array_shapes.h"

namespace headrace::cpu {
namespace {

constexpr double kNsPerUniformGroup = 4;
constexpr double kNsPerNormalGroup = 40;

/// The values that one call of the generator has the bits for.
template <class T>
using SampleGroup = std::array<T, sizeof(T) == 8 ? 2 : 4>;

/// `draw(generator)` gives a group. The groups start `stride` calls apart.
template <class T, class Draw>
void fill_sample_groups(const KernelContext& context, const Philox& first, std::uint64_t stride,
                        double ns_per_group, Tensor& output, const Draw& draw) {
  constexpr std::int64_t kSize = std::tuple_size_v<SampleGroup<T>>;
  T* const values = static_cast<T*>(output.mutable_data());
  const auto group_at = [=](std::int64_t index) {
    Philox generator = first;
    generator.skip(static_cast<std::uint64_t>(index) * stride);
    return draw(generator);
  };
  const std::int64_t whole = output.size() / kSize;
  context.parallel_for(whole, ns_per_group, [&](std::int64_t begin, std::int64_t end) {
    const auto local_group_at = group_at;  // which the stores below cannot change
    T* const to = values;
    for (std::int64_t index = begin; index < end; ++index) {
      const auto group = local_group_at(index);
      for (std::int64_t i = 0; i < kSize; ++i) to[index * kSize + i] = static_cast<T>(group[i]);
    }
  });
  if (output.size() % kSize == 0) return;
  const auto last = group_at(whole);
  for (std::int64_t i = 0; i < output.size() % kSize; ++i)
    values[whole * kSize + i] = static_cast<T>(last[i]);
}

/// Random bits for the mantissa of a T in [1, 2), less one.
template <class T>
SampleGroup<Widened<T>> uniform_group(const Philox::Words& words) {
  SampleGroup<Widened<T>> group;
  for (std::size_t i = 0; i < group.size(); ++i) {
    if constexpr (std::is_same_v<T, double>) {
      const std::uint64_t bits = std::uint64_t{words[2 * i]} << 32 | words[2 * i + 1];
      group[i] = std::bit_cast<double>(std::bit_cast<std::uint64_t>(1.0) | bits << 12 >> 12) - 1;
    } else {
      constexpr int kBits = std::is_same_v<T, float> ? 23 : std::is_same_v<T, Float16> ? 10 : 7;
      const std::uint32_t mantissa = words[i] << (32 - kBits) >> 9;
      group[i] = std::bit_cast<float>(std::bit_cast<std::uint32_t>(1.0F) | mantissa) - 1;
    }
  }
  return group;
}

/// The Box-Muller transform.
template <class T>
SampleGroup<T> normal_group(const Philox::Words& words) {
  constexpr T kLeastUniform = T(1e-7);
  SampleGroup<T> group = uniform_group<T>(words);
  for (std::size_t i = 0; i < group.size(); i += 2) {
    const T radius = std::sqrt(-2 * std::log(std::max(group[i], kLeastUniform)));
    const auto angle = static_cast<T>(2 * std::numbers::pi * group[i + 1]);
    group[i] = std::sin(angle) * radius;
    group[i + 1] = std::cos(angle) * radius;
  }
  return group;
}

template <class T>
SampleGroup<T> truncated_normal_group(Philox& generator) {
  SampleGroup<T> group;
  for (std::size_t count = 0; count < group.size();) {
    for (const T value : normal_group<T>(generator())) {
      if (count < group.size() && std::abs(value) < 2) group[count++] = value;
    }
  }
  return group;
}

template <class T>
SampleGroup<T> bits_group(const Philox::Words& words) {
  if constexpr (sizeof(T) == 4) {
    return words;
  } else {
    return {T{words[1]} << 32 | words[0], T{words[3]} << 32 | words[2]};
  }
}

}  // namespace

std::array<double, 2> uniform_doubles(const Philox::Words& words) {
  return uniform_group<double>(words);
}
std::array<double, 2> normal_doubles(const Philox::Words& words) {
  return normal_group<double>(words);
}

void fill_uniform(const KernelContext& context, const Philox& generator, Tensor& output) {
  dispatch(kFloats | kHalves, output.dtype(), [&]<class T>() {
    fill_sample_groups<T>(context, generator, 1, kNsPerUniformGroup, output,
                          [](Philox& next) { return uniform_group<T>(next()); });
  });
}

void fill_normal(const KernelContext& context, const Philox& generator, Tensor& output) {
  dispatch(kFloats | kHalves, output.dtype(), [&]<class T>() {
    fill_sample_groups<T>(context, generator, 1, kNsPerNormalGroup, output,
                          [](Philox& next) { return normal_group<Widened<T>>(next()); });
  });
}

void fill_truncated_normal(const KernelContext& context, const Philox& generator, Tensor& output) {
  dispatch(kFloats | kHalves, output.dtype(), [&]<class T>() {
    // TensorFlow sets 256 words aside for each element.
    constexpr std::uint64_t kStride = std::tuple_size_v<SampleGroup<T>> * 256 / 4;
    fill_sample_groups<T>(context, generator, kStride, kNsPerNormalGroup, output,
                          [](Philox& next) { return truncated_normal_group<Widened<T>>(next); });
  });
}

void fill_random_bits(const KernelContext& context, const Philox& generator, Tensor& output) {
  constexpr TypeList<std::int32_t, std::uint32_t, std::int64_t, std::uint64_t> kTypes;
  dispatch(kTypes, output.dtype(), [&]<class T>() {
    fill_sample_groups<T>(context, generator, 1, kNsPerUniformGroup, output,
                          [](Philox& next) { return bits_group<std::make_unsigned_t<T>>(next()); });
  });
}

void fill_uniform_ints(const KernelContext& context, const Philox& generator, Tensor& output) {
  const Tensor& minval = context.input(context.input_count() - 2);
  const Tensor& maxval = context.input(context.input_count() - 1);
  require_rank(minval.shape(), 0, "minval");
  require_rank(maxval.shape(), 0, "maxval");
  if (output.size() == 0) return;
  dispatch(TypeList<std::int32_t, std::int64_t>(), output.dtype(), [&]<class T>() {
    using Bits = std::make_unsigned_t<T>;
    const T low = minval.item<T>();
    const T high = maxval.item<T>();
    if (low >= high) reject("minval is {}, but must be less than maxval, {}", low, high);
    const Bits range = static_cast<Bits>(high) - static_cast<Bits>(low);
    fill_sample_groups<T>(context, generator, 1, 3 * kNsPerUniformGroup, output,
                          [low, range](Philox& next) {
                            SampleGroup<Bits> group = bits_group<Bits>(next());
                            for (Bits& bits : group) bits = static_cast<Bits>(low) + bits % range;
                            return group;
                          });
  });
}

}  // namespace headrace::cpu

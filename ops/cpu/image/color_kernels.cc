#include <cmath>

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/pooled_vector.h"
#include "ops/cpu/image/color_formulas.h"
#include "ops/image/image_shapes.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

namespace headrace::cpu {
namespace {

/// Parts the channels of a few pixels at a time, so that `function` gets whole vectors of each.
template <class T, class Function>
[[gnu::flatten]] void map_color_run(const T* __restrict in, T* __restrict out, std::int64_t count,
                                    Function function) {
  using Lanes = Simd<T>;
  constexpr std::int64_t kTile = 256;
  alignas(kVectorBytes) std::array<std::array<T, kTile>, 3> planes{};
  auto& [a, b, c] = planes;
  for (std::int64_t pixels = 0; count > 0; count -= pixels, in += 3 * pixels, out += 3 * pixels) {
    pixels = std::min(count, kTile);
    for (std::int64_t i = 0; i < pixels; ++i) {
      a[i] = in[3 * i];
      b[i] = in[3 * i + 1];
      c[i] = in[3 * i + 2];
    }
    for (std::int64_t i = 0; i < pixels; i += Lanes::kLanes) {
      const auto mapped = function(Lanes::load(&a[i]), Lanes::load(&b[i]), Lanes::load(&c[i]));
      Lanes::store(&a[i], mapped.a);
      Lanes::store(&b[i], mapped.b);
      Lanes::store(&c[i], mapped.c);
    }
    for (std::int64_t i = 0; i < pixels; ++i) {
      out[3 * i] = a[i];
      out[3 * i + 1] = b[i];
      out[3 * i + 2] = c[i];
    }
  }
}

/// Halves are computed as floats.
template <class T, class Function>
void map_colors(KernelContext& context, int least_rank, const Function& function) {
  const DType dtype = context.input(0).dtype();
  if (widened(dtype) != kDTypeOf<T>) fail_unsupported(dtype);
  const Tensor images = cast(context.input(0), kDTypeOf<T>);
  Tensor result(kDTypeOf<T>, rgb_shape(images.shape(), least_rank));
  const T* const in = images.values<T>().data();
  T* const out = result.mutable_values<T>().data();
  context.parallel_for(images.size() / 3, 1.2, [&](std::int64_t begin, std::int64_t end) {
    map_color_run(in + 3 * begin, out + 3 * begin, end - begin, function);
  });
  context.set_output(0, cast(result, dtype));
}

float color_amount(const KernelContext& context) {
  require_rank(context.input(1).shape(), 0, "the amount");
  return context.input(1).item<float>();
}

void adjust_hue(KernelContext& context) {
  const float delta = color_amount(context);
  const float turn = std::abs(delta) <= 1 ? 6 * delta : std::fmod(6 * delta, 6.0F);
  map_colors<float>(
      context, 3, [turn](auto r, auto g, auto b) { return color::with_hue_turned(r, g, b, turn); });
}

void adjust_saturation(KernelContext& context) {
  map_colors<float>(context, 3, [scale = color_amount(context)](auto r, auto g, auto b) {
    return color::with_saturation_scaled(r, g, b, scale);
  });
}

template <class Function>
Kernel color_conversion(Function function) {
  return [function](KernelContext& context) {
    if (context.input(0).dtype() == DType::kFloat64)
      return map_colors<double>(context, 1, function);
    map_colors<float>(context, 1, function);
  };
}

/// Works on runs of whole pixels that fill whole vectors, so that each lane keeps its channel.
void stretch_contrast(const float* __restrict in, float* __restrict out, std::int64_t pixels,
                      std::int64_t channels, float factor) {
  constexpr std::int64_t kPixelsInRun = 64;
  const std::int64_t size = pixels * channels;
  const std::int64_t run = std::min(pixels, kPixelsInRun) * channels;
  PooledVector<double> sums(run);
  for (std::int64_t at = 0; at < size; at += run) {
    const std::int64_t count = std::min(run, size - at);
    for (std::int64_t i = 0; i < count; ++i) sums[i] += in[at + i];
  }
  for (std::int64_t i = run - 1; i >= channels; --i) sums[i - channels] += sums[i];
  PooledVector<float> means(run);
  for (std::int64_t i = 0; i < run; ++i) {
    means[i] = i < channels ? static_cast<float>(sums[i] / static_cast<double>(pixels))
                            : means[i - channels];
  }
  for (std::int64_t at = 0; at < size; at += run) {
    const std::int64_t count = std::min(run, size - at);
    for (std::int64_t i = 0; i < count; ++i)
      out[at + i] = (in[at + i] - means[i]) * factor + means[i];
  }
}

void adjust_contrast(KernelContext& context) {
  const DType dtype = context.input(0).dtype();
  if (widened(dtype) != DType::kFloat32) fail_unsupported(dtype);
  const Tensor images = cast(context.input(0), DType::kFloat32);
  const Shape& shape = images.shape();
  require_least_rank(shape, 3, "the images");
  const float factor = color_amount(context);
  Tensor result(DType::kFloat32, shape);
  if (images.size() > 0) {
    const std::int64_t size = extent(shape, shape.rank() - 3, shape.rank());
    const float* const in = images.values<float>().data();
    float* const out = result.mutable_values<float>().data();
    const auto stretch = [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t at = begin * size; at < end * size; at += size)
        stretch_contrast(in + at, out + at, size / shape.back(), shape.back(), factor);
    };
    context.parallel_for(images.size() / size, 0.4 * static_cast<double>(size), stretch);
  }
  context.set_output(0, cast(result, dtype));
}

}  // namespace

void add_color_kernels(Device& device) {
  device.add_simple("AdjustContrastv2", adjust_contrast);
  device.add_simple("AdjustHue", adjust_hue);
  device.add_simple("AdjustSaturation", adjust_saturation);
  device.add_simple("RGBToHSV", color_conversion([](auto r, auto g, auto b) {
                      return color::hsv_of_rgb(r, g, b);
                    }));
  device.add_simple("HSVToRGB", color_conversion([](auto h, auto s, auto v) {
                      return color::rgb_of_hsv(h, s, v);
                    }));
}

}  // namespace headrace::cpu

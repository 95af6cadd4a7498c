#include <cmath>

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/base/pooled_vector.h"
#include "ops/image/image_shapes.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

// The functions of a pixel choose between values and never branch, so their loops are vectorized.
// They round where TensorFlow does, since a cast to uint8 often follows.
namespace headrace::cpu {
namespace {

template <class T>
struct Color {
  T a;  // red, or hue
  T b;  // green, or saturation
  T c;  // blue, or value
};

template <class T>
T larger_channel(T x, T y) {
  return x < y ? y : x;
}
template <class T>
T smaller_channel(T x, T y) {
  return y < x ? y : x;
}
template <class T>
T clamped_to_unit(T x) {
  return smaller_channel(T(1), larger_channel(T(0), x));
}

/// The colour in one of the six sectors of the hue circle, which start at red.
inline Color<float> color_in_sector(float sector, float high, float middle, float low) {
  const auto channel = [=](float rising, float first_high, float second_high, float falling) {
    const float unless_high = (sector == rising) | (sector == falling) ? middle : low;
    return (sector == first_high) | (sector == second_high) ? high : unless_high;
  };
  return {channel(4, 5, 0, 1), channel(0, 1, 2, 3), channel(2, 3, 4, 5)};
}

/// `turn` counts sectors, and is in [-6, 6].
inline Color<float> with_hue_turned(float r, float g, float b, float turn) {
  const float high = larger_channel(r, larger_channel(g, b));
  const float low = smaller_channel(r, smaller_channel(g, b));
  const float middle =
      larger_channel(smaller_channel(r, g), smaller_channel(larger_channel(r, g), b));
  const float if_greener = b < r ? 1.0F : (b > g ? 3.0F : 2.0F);
  const float if_redder = b < g ? 0.0F : (b > r ? 4.0F : 5.0F);
  const auto within = [](float sector, float share) {
    return (sector == 1) | (sector == 3) | (sector == 5) ? 1 - share : share;
  };
  const float from = r < g ? if_greener : if_redder;
  const float own = from + within(from, (middle - low) / (high - low));
  float hue = (high == low ? 0 : own) + turn;
  hue += hue < 0 ? 6.0F : 0.0F;
  hue -= hue >= 6 ? 6.0F : 0.0F;
  hue -= hue >= 6 ? 6.0F : 0.0F;
  const float to = std::floor(hue);
  return color_in_sector(to, high, low + within(to, hue - to) * (high - low), low);
}

inline Color<float> with_saturation_scaled(float r, float g, float b, float scale) {
  const float value = larger_channel(r, larger_channel(g, b));
  const float range = value - smaller_channel(r, smaller_channel(g, b));
  const float saturation = range / value;
  const float unless_red = g == value ? b - r : r - g;
  const float offset = 1 / (6 * range) * (r == value ? g - b : unless_red);
  const float thirds = r == value ? 0.0F : (g == value ? 1.0F : 2.0F);
  auto hue = static_cast<float>(offset + thirds * (1.0 / 3));
  hue = range > 0 ? hue : 0;
  hue += hue < 0 ? 1.0F : 0.0F;
  hue = hue < 1 ? 6 * hue : 0;
  const float chroma = clamped_to_unit((value > 0 ? saturation : 0) * scale) * value;
  const float low = value - chroma;
  const float share = 1 - std::abs(hue - 2 * std::floor(hue / 2) - 1);
  return color_in_sector(std::floor(hue), chroma + low, chroma * share + low, low);
}

template <class T>
Color<T> hsv_of_rgb(T r, T g, T b) {
  const T value = larger_channel(r, larger_channel(g, b));
  const T range = value - smaller_channel(r, smaller_channel(g, b));
  const T saturation = range / value;
  const T step = 1 / range * (T(1) / 6);
  const T unless_red = g == value ? step * (b - r) + T(2) / 6 : step * (r - g) + T(4) / 6;
  T hue = r == value ? step * (g - b) : unless_red;
  hue = range > 0 ? hue : 0;
  return {hue < 0 ? hue + 1 : hue, value > 0 ? saturation : 0, value};
}

template <class T>
Color<T> rgb_of_hsv(T hue, T saturation, T value) {
  const auto channel = [=](T share) {
    return (1 - saturation + saturation * clamped_to_unit(share)) * value;
  };
  return {channel(std::abs(6 * hue - 3) - 1), channel(2 - std::abs(6 * hue - 2)),
          channel(2 - std::abs(6 * hue - 4))};
}

template <class T, class Function>
[[gnu::flatten]] void map_color_run(const T* __restrict in, T* __restrict out, std::int64_t count,
                                    Function function) {
  for (std::int64_t i = 0; i < count; ++i) {
    const Color<T> color = function(in[3 * i], in[3 * i + 1], in[3 * i + 2]);
    out[3 * i] = color.a;
    out[3 * i + 1] = color.b;
    out[3 * i + 2] = color.c;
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
  map_colors<float>(context, 3,
                    [turn](float r, float g, float b) { return with_hue_turned(r, g, b, turn); });
}

void adjust_saturation(KernelContext& context) {
  map_colors<float>(context, 3, [scale = color_amount(context)](float r, float g, float b) {
    return with_saturation_scaled(r, g, b, scale);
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
  device.add_simple("RGBToHSV",
                    color_conversion([](auto r, auto g, auto b) { return hsv_of_rgb(r, g, b); }));
  device.add_simple("HSVToRGB",
                    color_conversion([](auto h, auto s, auto v) { return rgb_of_hsv(h, s, v); }));
}

}  // namespace headrace::cpu

#include <cmath>
#include <limits>

#include "core/dispatch.h"
#include "ops/cpu/quantization/channels.h"
#include "ops/shapes/schemas.h"

// QuantizeV2 and Dequantize. In each mode they are linear maps, whose steps round as TensorFlow's.
namespace headrace::cpu {
namespace {

enum class QuantizedMode : std::uint8_t { kMinCombined, kMinFirst, kScaled };

/// The integers of a quantized dtype, and how a node lays them over a range.
struct QuantizedLevels {
  explicit QuantizedLevels(const Node& node)
      : dtype(node.attr<DType>("T")),
        mode(choice_attr<QuantizedMode>(node, "mode", {"MIN_COMBINED", "MIN_FIRST", "SCALED"})),
        axis(node.attr<std::int64_t>("axis")) {
    if (unquantized(dtype) == dtype) reject("{} is not a quantized dtype", to_string(dtype));
    const double count = std::exp2(8 * static_cast<double>(size_of(dtype)));
    const double first = contains(kSignedInts, unquantized(dtype)) ? -count / 2 : 0;
    const bool is_narrow = mode == QuantizedMode::kScaled && node.attr<bool>("narrow_range");
    steps = count - 1;
    lowest = static_cast<float>(first + (is_narrow ? 1 : 0));
    highest = static_cast<float>(first + steps);
  }

  /// Calls `convert(low, high)` on each range that the kernel is given.
  template <class Convert>
  auto map_ranges(const KernelContext& context, const Convert& convert) const {
    const Tensor& lows = context.input(1);
    const Tensor& highs = context.input(2);
    if (axis != kOneRange || lows.size() != 1 || highs.size() != 1)
      checked_range_shape(context.input(0).shape(), axis, lows.shape(), highs.shape());
    PooledVector<decltype(convert(0, 0))> maps(lows.size());
    std::ranges::transform(lows.values<float>(), highs.values<float>(), maps.begin(), convert);
    return maps;
  }

  DType dtype;
  QuantizedMode mode;
  std::int64_t axis;
  double steps;
  float lowest;
  float highest;
};

/// A level is round((x - shift) * scale + before) + after, for an x between `low` and `high`.
struct QuantizingMap {
  float low;
  float high;
  float scale;
  float shift = 0;
  float before = 0;
  float after = 0;
  float slack = 0;  // how far x may lie beyond them; the cast to integers saturates
};

QuantizingMap quantizing_map(const QuantizedLevels& levels, float low, float high) {
  if (levels.mode == QuantizedMode::kScaled) {
    constexpr float kNone = std::numeric_limits<float>::max();
    const float scale = std::min(levels.lowest * low > 0 ? levels.lowest / low : kNone,
                                 levels.highest * high > 0 ? levels.highest / high : kNone);
    return {levels.lowest / scale, levels.highest / scale, scale};
  }
  const float scale = low == high ? 0 : static_cast<float>(levels.steps / (high - low));
  if (levels.mode == QuantizedMode::kMinCombined) return {low, high, scale, low, levels.lowest};
  return {.low = low,
          .high = high,
          .scale = scale,
          .after = levels.lowest - std::round(low * scale),
          .slack = high - low};
}

/// As `std::round`, but vectorized.
constexpr auto kRoundAway = [](float x) {
  return std::trunc(x + std::copysign(0x1.fffffep-2F, x));
};

Kernel make_quantize_to_levels(const KernelSetup& setup) {
  const QuantizedLevels levels(setup.node);
  const bool ties_to_even =
      position_of_choice(setup.node, "round_mode", {"HALF_AWAY_FROM_ZERO", "HALF_TO_EVEN"}) == 1;
  if (ties_to_even && levels.mode != QuantizedMode::kScaled)
    reject("HALF_TO_EVEN needs the mode SCALED");
  return [levels, ties_to_even,
          least_width = setup.node.attr<float>("ensure_minimum_range")](KernelContext& context) {
    const auto maps = levels.map_ranges(context, [&](float low, float high) {
      if (high < low) reject("the minimum {} is above the maximum {}", low, high);
      const float width = std::max({1.0F, std::abs(low), std::abs(high)}) * least_width;
      low = std::min(0.0F, low);
      return quantizing_map(levels, low, std::max({0.0F, high, low + width}));
    });
    const auto levels_by = [&](auto round) {
      return map_by_channel<float>(
          context, context.input(0), levels.axis, maps, [round](float x, const QuantizingMap& map) {
            return round((clamped_to(x, map.low - map.slack, map.high + map.slack) - map.shift) *
                             map.scale +
                         map.before) +
                   map.after;
          });
    };
    const Tensor rounded =
        ties_to_even ? levels_by([](float x) { return std::nearbyint(x); }) : levels_by(kRoundAway);
    context.set_output(0, cast(rounded, levels.dtype));
    const Shape shape = range_shape(rounded.shape(), levels.axis);
    std::ranges::transform(
        maps, context.allocate_output(1, DType::kFloat32, shape).mutable_values<float>().begin(),
        &QuantizingMap::low);
    std::ranges::transform(
        maps, context.allocate_output(2, DType::kFloat32, shape).mutable_values<float>().begin(),
        &QuantizingMap::high);
  };
}

/// A value is (level + shift) * scale + base.
struct DequantizingMap {
  float scale;
  float shift = 0;
  float base = -0.0F;
};

DequantizingMap dequantizing_map(const QuantizedLevels& levels, float low, float high) {
  if (levels.mode == QuantizedMode::kScaled) {
    const bool is_signed = contains(kSignedInts, unquantized(levels.dtype));
    return {is_signed ? std::max(low / levels.lowest, high / levels.highest)
                      : high / levels.highest};
  }
  const auto scale = static_cast<float>((high - low) / levels.steps);
  if (levels.mode == QuantizedMode::kMinCombined) return {scale, -levels.lowest, low};
  const float first = low == high ? low : std::round(low / scale) * scale;
  return {scale, 0, first - levels.lowest * scale};
}

Kernel make_dequantize_levels(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  if (dtype != DType::kFloat32 && dtype != DType::kBFloat16) fail_unsupported(dtype);
  return [levels = QuantizedLevels(setup.node), dtype](KernelContext& context) {
    const auto maps = levels.map_ranges(
        context, [&](float low, float high) { return dequantizing_map(levels, low, high); });
    const Tensor values =
        map_by_channel<float>(context, cast(context.input(0), DType::kFloat32), levels.axis, maps,
                              [](float level, const DequantizingMap& map) {
                                return (level + map.shift) * map.scale + map.base;
                              });
    context.set_output(0, cast(values, dtype));
  };
}

}  // namespace

void add_quantized_tensor_kernels(Device& device) {
  device.add("QuantizeV2", make_quantize_to_levels);
  device.add("Dequantize", make_dequantize_levels);
}

}  // namespace headrace::cpu

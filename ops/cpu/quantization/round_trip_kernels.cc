#include <cmath>
#include <limits>

#include "core/dispatch.h"
#include "ops/cpu/base/simd.h"
#include "ops/cpu/quantization/channels.h"
#include "ops/shapes/indices.h"
#include "ops/shapes/schemas.h"

// QuantizeAndDequantize: rounding to multiples of a step, which is as small as the range allows.
namespace headrace::cpu {
namespace {

template <class T>
struct SteppedRange {
  /// Takes the step from the end that needs the larger one, and moves the other end out to fit.
  void fit_to_levels(T lowest, T highest) {
    constexpr T kNone = std::numeric_limits<T>::max();
    const T from_low = lowest * low > 0 ? lowest / low : kNone;
    const T from_high = highest * high > 0 ? highest / high : kNone;
    if (from_low < from_high) {
      *this = {low, highest * (low / lowest), from_low, low / lowest};
    } else {
      *this = {lowest * (high / highest), high, from_high, high / highest};
    }
  }

  T low = std::numeric_limits<T>::infinity();
  T high = -std::numeric_limits<T>::infinity();
  T inverse_step = 0;
  T step = 0;
};

/// From the inputs `first` and the next.
template <class T>
PooledVector<SteppedRange<T>> given_stepped_ranges(const KernelContext& context, int first,
                                                   const Shape& shape, std::int64_t axis) {
  const Tensor lows = cast(context.input(first), kDTypeOf<T>);
  const Tensor highs = cast(context.input(first + 1), kDTypeOf<T>);
  checked_range_shape(shape, axis, lows.shape(), highs.shape());
  PooledVector<SteppedRange<T>> ranges(lows.size());
  for (std::int64_t i = 0; i < lows.size(); ++i)
    ranges[i] = {lows.values<T>()[i], highs.values<T>()[i]};
  return ranges;
}

template <class T>
PooledVector<SteppedRange<T>> measured_ranges(const Tensor& input, std::int64_t axis) {
  PooledVector<SteppedRange<T>> ranges(range_shape(input.shape(), axis).num_elements());
  const std::int64_t run = channel_run(input.shape(), axis);
  const std::span values = input.values<T>();
  for (std::int64_t first = 0; first < input.size();) {
    for (SteppedRange<T>& range : ranges) {
      constexpr std::int64_t kLanes = Simd<T>::kLanes;
      const std::int64_t end = first + run;
      if (run >= 4 * kLanes) {
        auto lows = Simd<T>::splat(range.low);
        auto highs = Simd<T>::splat(range.high);
        for (; first + kLanes <= end; first += kLanes) {
          const auto next = Simd<T>::load(&values[first]);
          lows = next < lows ? next : lows;
          highs = next > highs ? next : highs;
        }
        for (int i = 0; i < kLanes; ++i)
          range = {std::min<T>(range.low, lows[i]), std::max<T>(range.high, highs[i])};
      }
      for (; first < end; ++first)
        range = {std::min(range.low, values[first]), std::max(range.high, values[first])};
    }
  }
  return ranges;
}

struct RoundTrip {
  explicit RoundTrip(const Node& node)
      : axis(node.attr<std::int64_t>("axis")),
        is_signed(node.attr<bool>("signed_input")),
        is_narrow(node.attr<bool>("narrow_range")),
        is_range_given(node.attr<bool>("range_given")) {
    if (node.op == "QuantizeAndDequantizeV3") return;
    stated_bits = node.attr<std::int64_t>("num_bits");
    rounds_up = position_of_choice(node, "round_mode", {"HALF_TO_EVEN", "HALF_UP"}) == 1;
  }

  template <class T>
  Tensor apply(const KernelContext& context, const Tensor& input) const {
    const std::int64_t bits =
        stated_bits ? *stated_bits : scalar_index(context.input(3), "num_bits");
    const std::int64_t most_bits = is_signed ? 61 : 62;
    if (bits < 1 || bits > most_bits) reject("num_bits {} is not in [1, {}]", bits, most_bits);
    const std::int64_t positive_levels = std::int64_t{1} << (is_signed ? bits - 1 : bits);
    const std::int64_t lowest = is_signed ? (is_narrow ? 1 : 0) - positive_levels : 0;
    auto ranges = is_range_given ? given_stepped_ranges<T>(context, 1, input.shape(), axis)
                                 : measured_ranges<T>(input, axis);
    for (SteppedRange<T>& range : ranges) {
      if (is_range_given && !(range.low <= range.high))
        reject("the minimum {} is above the maximum {}", range.low, range.high);
      range.fit_to_levels(static_cast<T>(lowest), static_cast<T>(positive_levels - 1));
      if (!is_range_given) range.low = -(range.high = std::numeric_limits<T>::infinity());
    }
    const auto rounded = [&](auto round) {
      return map_by_channel<T>(
          context, input, axis, ranges, [round](T x, const SteppedRange<T>& range) {
            return round(clamped_to(x, range.low, range.high) * range.inverse_step) * range.step;
          });
    };
    return rounds_up ? rounded([](T x) { return std::floor(x + T(0.5)); })
                     : rounded([](T x) { return std::nearbyint(x); });
  }

  std::int64_t axis;
  bool is_signed;
  bool is_narrow;
  bool is_range_given;
  bool rounds_up = false;
  std::optional<std::int64_t> stated_bits;
};

Kernel make_round_trip(const KernelSetup& setup) {
  return [trip = RoundTrip(setup.node)](KernelContext& context) {
    const DType dtype = context.input(0).dtype();
    const Tensor input = cast(context.input(0), widened(dtype));
    dispatch(kFloats, input.dtype(),
             [&]<class T>() { context.set_output(0, cast(trip.apply<T>(context, input), dtype)); });
  };
}

Kernel make_round_trip_gradient(const KernelSetup& setup) {
  return [axis = setup.node.attr<std::int64_t>("axis")](KernelContext& context) {
    const DType dtype = context.input(0).dtype();
    const Shape shape = context.input(0).shape().merged_with(context.input(1).shape());
    dispatch(kFloats, widened(dtype), [&]<class T>() {
      const Tensor result = gradient_inside_ranges<T>(
          context, cast(context.input(0), widened(dtype)), cast(context.input(1), widened(dtype)),
          axis, given_stepped_ranges<T>(context, 2, shape, axis));
      context.set_output(0, cast(result, dtype));
    });
    for (const int port : {1, 2})
      context.set_output(port, Tensor::zeros(dtype, range_shape(shape, axis)));
  };
}

}  // namespace

void add_round_trip_kernels(Device& device) {
  for (const std::string version : {"V2", "V3", "V4"})
    device.add("QuantizeAndDequantize" + version, make_round_trip);
  device.add("QuantizeAndDequantizeV4Grad", make_round_trip_gradient);
}

}  // namespace headrace::cpu

#include <cmath>

#include "core/fail.h"
#include "ops/cpu/quantization/channels.h"

// The FakeQuant ops. Each step is rounded as in TensorFlow, or values would land on other levels.
namespace headrace::cpu {
namespace {

/// A range, moved so that zero is one of its levels.
struct NudgedRange {
  float low;
  float high;
  float step;
  float inverse_step;
};

class FakeQuantizer {
 public:
  explicit FakeQuantizer(const Node& node)
      : is_per_channel_(node.op.find("PerChannel") != std::string::npos),
        has_stated_range_(node.op.find("Args") != std::string::npos),
        lowest_level_(node.attr<bool>("narrow_range") ? 1 : 0) {
    const std::int64_t bits = node.attr<std::int64_t>("num_bits");
    if (bits < 2 || bits > 16) reject("num_bits {} is not in [2, 16]", bits);
    highest_level_ = static_cast<float>((1 << bits) - 1);
    if (!has_stated_range_) return;
    const float low = node.attr<float>("min");
    const float high = node.attr<float>("max");
    if (!(low < high)) reject("min {} must be below max {}", low, high);
    stated_ = nudged(low, high);
  }

  bool has_stated_range() const { return has_stated_range_; }
  bool is_per_channel() const { return is_per_channel_; }
  std::int64_t axis(const Tensor& input) const {
    return fake_quant_axis(is_per_channel_, input.shape());
  }

  /// A range from 0 to 0 has not been learned yet, and becomes `unlearned`.
  PooledVector<NudgedRange> ranges(const KernelContext& context, const Tensor& input,
                                   const NudgedRange& unlearned) const {
    if (has_stated_range_) return {stated_};
    const Tensor& lows = context.input(context.input_count() - 2);
    const Tensor& highs = context.input(context.input_count() - 1);
    checked_range_shape(input.shape(), axis(input), lows.shape(), highs.shape());
    PooledVector<NudgedRange> result(lows.size());
    std::ranges::transform(lows.values<float>(), highs.values<float>(), result.begin(),
                           [&](float low, float high) {
                             return low == 0 && high == 0 ? unlearned : nudged(low, high);
                           });
    return result;
  }

 private:
  NudgedRange nudged(float low, float high) const {
    const float steps = highest_level_ - lowest_level_;
    const float step = (high - low) / steps;
    const float zero =
        std::round(clamped_to(lowest_level_ - low / step, lowest_level_, highest_level_));
    return {(lowest_level_ - zero) * step, (highest_level_ - zero) * step, step,
            steps / (high - low)};
  }

  bool is_per_channel_;
  bool has_stated_range_;
  float lowest_level_;
  float highest_level_;
  NudgedRange stated_{};
};

/// `in_steps` says how many steps an offset from the range's low end is.
template <class InSteps>
auto rounding_to_levels(InSteps in_steps) {
  return [in_steps](float x, const NudgedRange& range) {
    const float zero = std::floor(-range.low * range.inverse_step + 0.5F);
    const float offset = clamped_to(x, range.low, range.high) - range.low;
    return std::floor(in_steps(offset, range) - zero + 0.5F) * range.step;
  };
}

Kernel make_fake_quant(const KernelSetup& setup) {
  return [quantizer = FakeQuantizer(setup.node)](KernelContext& context) {
    const Tensor& input = context.input(0);
    const auto ranges = quantizer.ranges(context, input, {0, 0, 1, 1});
    const auto output = [&](auto in_steps) {
      context.set_output(0, map_by_channel<float>(context, input, quantizer.axis(input), ranges,
                                                  rounding_to_levels(in_steps)));
    };
    if (quantizer.has_stated_range() || quantizer.is_per_channel()) {
      output([](float offset, const NudgedRange& range) { return offset * range.inverse_step; });
    } else {
      output([](float offset, const NudgedRange& range) { return offset / range.step; });
    }
  };
}

/// Each end of a range gets the gradients of the elements beyond it.
void output_range_gradients(KernelContext& context, const PooledVector<NudgedRange>& ranges) {
  // With one range, the sums are kept in several lanes so that they can be vectorized.
  constexpr std::int64_t kLanes = 64;
  const std::int64_t channels = std::ssize(ranges);
  const std::int64_t width = channels == 1 ? kLanes : channels;
  const std::span dy = context.input(0).values<float>();
  const std::span x = context.input(1).values<float>();
  PooledVector<float> ends(width);
  PooledVector<double> lanes(width);
  const auto output = [&](int port, float NudgedRange::* end, auto is_beyond) {
    for (std::int64_t i = 0; i < width; ++i) ends[i] = ranges[i % channels].*end;
    std::ranges::fill(lanes, 0);
    for (std::int64_t first = 0; first < std::ssize(x); first += width) {
      double* __restrict const sums = lanes.data();
      const std::int64_t count = std::min(width, std::ssize(x) - first);
      for (std::int64_t i = 0; i < count; ++i)
        sums[i] += dy[first + i] * (is_beyond(x[first + i], ends[i]) ? 1.0F : 0.0F);
    }
    Tensor result = Tensor::zeros(DType::kFloat64, context.input(2).shape());
    for (std::int64_t i = 0; i < width; ++i)
      result.mutable_values<double>()[i % channels] += lanes[i];
    context.set_output(port, cast(result, DType::kFloat32));
  };
  output(1, &NudgedRange::low, std::less());
  output(2, &NudgedRange::high, std::greater());
}

Kernel make_fake_quant_gradient(const KernelSetup& setup) {
  return [quantizer = FakeQuantizer(setup.node)](KernelContext& context) {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    const Tensor& gradient = context.input(0);
    const Tensor& input = context.input(1);
    gradient.shape().merged_with(input.shape());
    const auto ranges = quantizer.ranges(context, input, {-kInfinity, kInfinity, 1, 1});
    context.set_output(
        0, gradient_inside_ranges<float>(context, gradient, input, quantizer.axis(input), ranges));
    if (!quantizer.has_stated_range()) output_range_gradients(context, ranges);
  };
}

}  // namespace

void add_fake_quant_kernels(Device& device) {
  for (const std::string form : {"Args", "Vars", "VarsPerChannel"}) {
    device.add("FakeQuantWithMinMax" + form, make_fake_quant);
    device.add("FakeQuantWithMinMax" + form + "Gradient", make_fake_quant_gradient);
  }
}

}  // namespace headrace::cpu

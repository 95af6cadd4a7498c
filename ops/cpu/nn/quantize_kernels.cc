#include <cmath>
#include <mutex>

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/shapes/schemas.h"

namespace headrace::cpu {
namespace {

constexpr TypeList<std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t> kQuantized;

/// Which scale and zero point each element of a tensor has.
class ScaleLayout {
 public:
  ScaleLayout(const KernelContext& context, std::int64_t axis, std::int64_t block)
      : count_(context.input(0).size()), block_(block) {
    const Shape& shape = context.input(0).shape();
    const Tensor& scale = context.input(1);
    has_one_zero_ = context.input(2).size() == 1;
    if (!has_one_zero_ && context.input(2).shape() != scale.shape())
      reject("the zero point must have the scale's shape, {}", to_string(scale.shape()));
    if (scale.size() == 1) return;
    const int along = normalize_axis(axis, shape.rank());
    length_ = shape[along];
    inner_ = extent(shape, along + 1, shape.rank());
    Shape wanted{length_};
    if (block > 0) {
      wanted = shape;
      wanted[along] = length_ / block + int{length_ % block != 0};
    }
    if (scale.shape() != wanted)
      reject("the scale must have shape {}, not {}", to_string(wanted), to_string(scale.shape()));
  }

  /// Sets each of `to` to `convert(element, its scale, its zero point)`.
  template <class From, class To, class T, class Q, class Convert>
  void convert(const KernelContext& context, const From* from, To* to, const T* scales,
               const Q* zeros, const Convert& convert) const {
    context.parallel_for(count_, 0.2, [&](std::int64_t begin, std::int64_t end) {
      if (length_ == 0)
        return convert_run(from + begin, to + begin, end - begin, *scales, *zeros, convert);
      const std::int64_t blocks = block_ > 0 ? length_ / block_ + int{length_ % block_ != 0} : 0;
      for (std::int64_t row = begin / inner_, position = row % length_; begin < end; ++row) {
        const std::int64_t stop = std::min(end, (row + 1) * inner_);
        if (block_ <= 0) {
          convert_run(from + begin, to + begin, stop - begin, scales[position],
                      zeros[has_one_zero_ ? 0 : position], convert);
          begin = stop;
        }
        for (; begin < stop; ++begin) {
          const std::int64_t at =
              (row / length_ * blocks + position / block_ - row) * inner_ + begin;
          to[begin] = convert(from[begin], scales[at], zeros[has_one_zero_ ? 0 : at]);
        }
        if (++position == length_) position = 0;
      }
    });
  }

 private:
  template <class From, class To, class T, class Q, class Convert>
  static void convert_run(const From* __restrict from, To* __restrict to, std::int64_t count,
                          T scale, Q zero, const Convert& convert) {
    for (std::int64_t i = 0; i < count; ++i) to[i] = convert(from[i], scale, zero);
  }

  std::int64_t count_;
  std::int64_t block_;
  std::int64_t length_ = 0;  // of the axis; 0 where there is one scale
  std::int64_t inner_ = 0;
  bool has_one_zero_;
};

/// Ties go to the even integer, and NaN to the lowest.
template <class Q, class T>
Q quantized(T x, T scale, Q zero) {
  using Wide = std::conditional_t<sizeof(Q) < 4, T, double>;
  constexpr Wide kLowest = std::numeric_limits<Q>::lowest();
  constexpr Wide kHighest = std::numeric_limits<Q>::max();
  const Wide level = static_cast<Wide>(std::rint(x / scale)) + zero;
  const Wide above = level > kLowest ? level : kLowest;
  return static_cast<Q>(static_cast<std::int32_t>(above < kHighest ? above : kHighest));
}

Kernel make_conversion(const KernelSetup& setup) {
  return [axis = setup.node.attr<std::int64_t>("axis"),
          block = setup.node.attr<std::int64_t>("block_size"),
          quantizes = setup.node.op == "_Quantize"](KernelContext& context) {
    const ScaleLayout layout(context, axis, block);
    const DType real = context.input(1).dtype();
    const Tensor scales = cast(context.input(1), widened(real));
    const Tensor& zeros = context.input(2);
    const Tensor input = quantizes ? cast(context.input(0), scales.dtype()) : context.input(0);
    Tensor output(quantizes ? zeros.dtype() : scales.dtype(), input.shape());
    dispatch(kFloats, scales.dtype(), [&]<class T>() {
      dispatch(kQuantized, zeros.dtype(), [&]<class Q>() {
        if (quantizes) {
          return layout.convert(context, input.values<T>().data(),
                                output.mutable_values<Q>().data(), scales.values<T>().data(),
                                zeros.values<Q>().data(),
                                [](T x, T scale, Q zero) { return quantized(x, scale, zero); });
        }
        layout.convert(context, input.values<Q>().data(), output.mutable_values<T>().data(),
                       scales.values<T>().data(), zeros.values<Q>().data(),
                       [](Q x, T scale, Q zero) { return static_cast<T>(x - zero) * scale; });
      });
    });
    context.set_output(0, quantizes ? std::move(output) : cast(output, real));
  };
}

/// The least and the greatest of the values and 0.
template <class T>
std::pair<T, T> range_with_zero(std::span<const T> values) {
  constexpr std::size_t kLanes = 64;  // apart, so that the loop is vectorized
  std::array<T, kLanes> low{};
  std::array<T, kLanes> high{};
  const auto include = [&](const T* part, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      low[i] = part[i] < low[i] ? part[i] : low[i];
      high[i] = part[i] > high[i] ? part[i] : high[i];
    }
  };
  for (; values.size() >= kLanes; values = values.subspan(kLanes)) include(values.data(), kLanes);
  include(values.data(), values.size());
  return {std::ranges::min(low), std::ranges::max(high)};
}

void quantize_by_range(KernelContext& context) {
  const Tensor& input = context.input(0);
  std::uint8_t* const to = context.allocate_output(0, DType::kUInt8, input.shape())
                               .mutable_values<std::uint8_t>()
                               .data();
  dispatch(kFloats, input.dtype(), [&]<class T>() {
    T low = 0;
    T high = 0;
    std::mutex mutex;
    context.parallel_for(input.size(), kNsPerByte * sizeof(T),
                         [&](std::int64_t begin, std::int64_t end) {
                           const auto [least, greatest] =
                               range_with_zero(input.values<T>().subspan(begin, end - begin));
                           const std::scoped_lock lock(mutex);
                           low = std::min(low, least);
                           high = std::max(high, greatest);
                         });
    const T scale = high == low ? 1 : (high - low) / 255;
    const auto zero = quantized<std::uint8_t>(-low, scale, 0);
    context.parallel_for(input.size(), 0.2, [&](std::int64_t begin, std::int64_t end) {
      std::transform(input.values<T>().data() + begin, input.values<T>().data() + end, to + begin,
                     [scale, zero](T x) { return quantized(x, scale, zero); });
    });
    context.set_output(1, Tensor::scalar(scale));
    context.set_output(2, Tensor::scalar(zero));
  });
}

}  // namespace

void add_quantize_kernels(Device& device) {
  device.add("_Quantize", make_conversion);
  device.add("_Dequantize", make_conversion);
  device.add_simple("_DynamicQuantize", quantize_by_range);
}

}  // namespace headrace::cpu

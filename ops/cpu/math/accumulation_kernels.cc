#include <cmath>
#include <limits>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/base/kernels.h"
#include "ops/cpu/math/reduce.h"
#include "ops/runtime/kernel_call.h"
#include "ops/shapes/array_shapes.h"
#include "ops/shapes/indices.h"

namespace headrace::cpu {
namespace {

/// log(exp(a) + exp(b)), without overflow.
struct LogAdd {
  template <class T>
  T operator()(T a, T b) const {
    if (std::isinf(a) && a == b) return a;
    return (a < b ? b : a) + std::log1p(std::exp(-std::abs(a - b)));
  }
};

template <class Combine, class T>
T scan_identity() {
  if constexpr (std::is_same_v<Combine, LogAdd>) return -std::numeric_limits<T>::infinity();
  return std::is_same_v<Combine, std::plus<>> ? T(0) : T(1);
}

/// `length` rows of `width` elements. A reverse scan starts at the last, with a negative `step`.
template <class Combine, class T>
void scan_columns(const T* from, T* to, std::int64_t length, std::int64_t step, std::int64_t width,
                  bool is_exclusive) {
  constexpr Combine kCombine;
  const T identity = scan_identity<Combine, T>();
  for (std::int64_t i = 0; i < width; ++i)
    to[i] = is_exclusive ? identity : kCombine(identity, from[i]);
  const std::int64_t lag = is_exclusive ? step : 0;
  if (width == 1) {
    T total = to[0];
    for (std::int64_t row = 1; row < length; ++row) {
      total = kCombine(total, from[row * step - lag]);
      to[row * step] = total;
    }
    return;
  }
  for (std::int64_t row = 1; row < length; ++row) {
    for (std::int64_t i = row * step; i < row * step + width; ++i)
      to[i] = kCombine(to[i - step], from[i - lag]);
  }
}

template <class Combine,
          auto kTypes = kFloats | kComplexes | TypeList<std::uint32_t, std::uint64_t>()>
Kernel make_scan(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  // Unsigned arithmetic wraps, and its low bits are those of any narrower integer's.
  const DType wide = !contains(kInts, dtype) ? widened(dtype)
                     : size_of(dtype) == 8   ? DType::kUInt64
                                             : DType::kUInt32;
  return [is_exclusive = setup.node.attr<bool>("exclusive"),
          is_reverse = setup.node.attr<bool>("reverse"), dtype, wide](KernelContext& context) {
    const Tensor input = cast(context.input(0), wide);
    const int axis = normalize_axis(scalar_index(context.input(1), "the axis"), input.rank());
    const std::int64_t length = input.shape()[axis];
    const std::int64_t width = extent(input.shape(), axis + 1, input.rank());
    Tensor output(wide, input.shape());
    dispatch(kTypes, wide, [&]<class T>() {
      if (input.size() == 0) return;
      const T* const from = input.values<T>().data();
      T* const to = output.mutable_values<T>().data();
      const auto scan_planes = [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t plane = begin; plane < end; ++plane) {
          const std::int64_t first = (plane * length + (is_reverse ? length - 1 : 0)) * width;
          scan_columns<Combine>(from + first, to + first, length, is_reverse ? -width : width,
                                width, is_exclusive);
        }
      };
      context.parallel_for(extent(input.shape(), 0, axis),
                           length * (1 + 2 * kNsPerByte * sizeof(T) * width), scan_planes);
    });
    context.set_output(0, cast(output, dtype));
  };
}

Tensor squared_magnitudes(const Tensor& input, DType real) {
  if (contains(kComplexes, input.dtype())) {
    const Tensor wide = cast(input, DType::kComplex128);
    Tensor squares(DType::kFloat64, input.shape());
    std::ranges::transform(
        wide.values<std::complex<double>>(), squares.mutable_values<double>().begin(),
        [](std::complex<double> z) { return z.real() * z.real() + z.imag() * z.imag(); });
    return squares;
  }
  Tensor squares = cast(input, real);
  dispatch(kFloats, real, [&]<class T>() {
    for (T& value : squares.mutable_values<T>()) value *= value;
  });
  return squares;
}

Kernel make_euclidean_norm(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  if (!contains(kNumbers | kHalves, dtype)) fail_unsupported(dtype);
  const DType real = widened(dtype) == DType::kFloat32 ? DType::kFloat32 : DType::kFloat64;
  return [adder = make_reducer(Reduction::kSum, real),
          keep_dims = setup.node.attr<bool>("keep_dims"), real](KernelContext& context) {
    const Tensor& input = context.input(0);
    const std::uint64_t mask = axis_mask(to_dims(context.input(1)), input.rank());
    Tensor norms = reduce(context, adder, squared_magnitudes(input, real), mask);
    dispatch(kFloats, real, [&]<class T>() {
      for (T& value : norms.mutable_values<T>()) value = std::sqrt(value);
    });
    context.set_output(
        0, cast(norms, input.dtype()).reshaped(reduced_shape(input.shape(), mask, keep_dims)));
  };
}

/// Values beyond int32 stay negative, or at least as large as any size.
Tensor saturated_to_int32(const Tensor& values) {
  if (values.dtype() == DType::kInt32) return values;
  using Limits = std::numeric_limits<std::int32_t>;
  Tensor narrow(DType::kInt32, values.shape());
  std::ranges::transform(values.values<std::int64_t>(),
                         narrow.mutable_values<std::int32_t>().begin(), [](std::int64_t value) {
                           return static_cast<std::int32_t>(
                               std::clamp<std::int64_t>(value, Limits::min(), Limits::max()));
                         });
  return narrow;
}

/// Runs `bincount`, the kernel of Bincount, on each row.
void output_bins_by_row(KernelContext& context, const Kernel& bincount, bool is_binary) {
  const Tensor values = saturated_to_int32(context.input(0));
  const std::int64_t size = scalar_index(context.input(1), "the size");
  const Tensor& weights = context.input(2);
  if (values.rank() > 2) reject("the values can have rank 2 at most, not {}", values.rank());
  if (size < 0 || size > std::numeric_limits<std::int32_t>::max())
    reject("the size {} is negative or too large", size);
  if (weights.size() > 0 && weights.shape() != values.shape()) {
    reject("the weights have shape {}, but the values have {}", to_string(weights.shape()),
           to_string(values.shape()));
  }
  const DType dtype = weights.dtype();
  const std::int64_t length = values.rank() == 2 ? values.shape()[1] : values.size();
  const std::int64_t weight_count = is_binary || weights.size() == 0 ? 0 : length;
  const auto count_row = [&](std::int64_t row) {
    const std::array operands{
        Tensor::view(DType::kInt32, {length},
                     element_at(values.data(), DType::kInt32, row * length)),
        Tensor::scalar(static_cast<std::int32_t>(size)),
        Tensor::view(dtype, {weight_count}, element_at(weights.data(), dtype, row * weight_count))};
    constexpr std::array kInputs{0, 1, 2};
    std::array<Slot, 4> slots;
    for (const int i : kInputs) slots[i].value = &operands[i];
    KernelContext inner = Contexts::inside(context, slots.data(), kInputs, &slots.back());
    bincount(inner);
    const Tensor& bins = *slots.back().value;
    return is_binary ? cast(cast(bins, DType::kBool), dtype) : bins;
  };
  if (values.rank() < 2) return context.set_output(0, count_row(0));
  void* const to = context.allocate_output(0, dtype, {values.shape()[0], size}).mutable_data();
  for (std::int64_t row = 0; (size > 0 || length > 0) && row < values.shape()[0]; ++row)
    copy_elements(dtype, count_row(row).data(), element_at(to, dtype, row * size), size);
}

}  // namespace

void add_accumulation_kernels(Device& device) {
  device.add("Cumsum", make_scan<std::plus<>>);
  device.add("Cumprod", make_scan<std::multiplies<>>);
  device.add("CumulativeLogsumexp", make_scan<LogAdd, kFloats>);
  device.add("EuclideanNorm", make_euclidean_norm);
  device.add("DenseBincount", [&device](const KernelSetup& setup) -> Kernel {
    Node row = setup.node;
    row.op = "Bincount";
    return [bincount = device.make_kernel({row, setup.resources, setup.functions}),
            is_binary = setup.node.attr<bool>("binary_output")](KernelContext& context) {
      output_bins_by_row(context, bincount, is_binary);
    };
  });
}

}  // namespace headrace::cpu

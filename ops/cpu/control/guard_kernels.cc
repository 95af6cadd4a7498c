#include <atomic>
#include <cmath>
#include <memory>
#include <random>

#include <headrace/kernel.h>

#include "core/dispatch.h"

namespace headrace::cpu {
namespace {

Kernel make_check_numerics(const KernelSetup& setup) {
  return [message = setup.node.attr<std::string>("message")](KernelContext& context) {
    const Tensor wide = cast(context.input(0), widened(context.input(0).dtype()));
    int has_inf = 0;
    int has_nan = 0;
    dispatch(kFloats, wide.dtype(), [&]<class T>() {
      for (const T value : wide.values<T>()) {
        has_inf |= static_cast<int>(std::isinf(value));
        has_nan |= static_cast<int>(std::isnan(value));
      }
    });
    if (has_inf != 0 && has_nan != 0) reject("{}: the tensor has Inf and NaN values", message);
    if (has_inf != 0) reject("{}: the tensor has Inf values", message);
    if (has_nan != 0) reject("{}: the tensor has NaN values", message);
    context.set_output(0, context.input(0));
  };
}

/// Each call draws other numbers.
Kernel make_jitter(const KernelSetup& setup) {
  const auto seed = static_cast<std::uint64_t>(setup.node.attr<std::int64_t>("seed"));
  return [size = setup.node.attr<float>("size"),
          calls =
              std::make_shared<std::atomic<std::uint64_t>>(seed << 24)](KernelContext& context) {
    const Tensor& input = context.input(0);
    Tensor moved = cast(input, widened(input.dtype()));
    // Knuth's MMIX generator, whose high bits are good enough and cost one product.
    std::linear_congruential_engine<std::uint64_t, 6364136223846793005U, 1442695040888963407U, 0>
        engine(std::mt19937_64(++*calls)());
    const auto jitter = [&]<class Real>(std::span<Real> values) {
      for (Real& value : values) {
        const auto share = static_cast<Real>(static_cast<std::int64_t>(engine())) * Real(0x1p-63);
        if (size == 0 && std::abs(value) < 64 * std::numeric_limits<Real>::min()) value = 0;
        if (std::isfinite(value)) value += value * (share * size);
      }
    };
    dispatch(kFloats | kComplexes, moved.dtype(), [&]<class T>() {
      using Real = decltype(std::abs(T()));
      jitter(std::span(static_cast<Real*>(moved.mutable_data()), moved.byte_size() / sizeof(Real)));
    });
    context.set_output(0, cast(moved, input.dtype()));
  };
}

}  // namespace

void add_guard_kernels(Device& device) {
  for (const char* op : {"PreventGradient", "RefIdentity"})
    device.add_simple(op, [](KernelContext& context) { context.set_output(0, context.input(0)); });
  device.add("_Jitter", make_jitter);
  device.add("CheckNumerics", make_check_numerics);
}

}  // namespace headrace::cpu

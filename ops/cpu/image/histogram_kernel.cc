#include <cmath>

#include "core/dispatch.h"
#include "ops/cpu/base/kernels.h"
#include "ops/shapes/schemas.h"

namespace headrace::cpu {
namespace {

Kernel make_histogram(const KernelSetup& setup) {
  const DType dtype = setup.node.outputs[0].dtype;
  if (dtype != DType::kInt32 && dtype != DType::kInt64) fail_unsupported(dtype);
  if (!contains(kReals | kHalves, setup.node.inputs[0].dtype()))
    fail_unsupported(setup.node.inputs[0].dtype());
  return [dtype](KernelContext& context) {
    const Tensor range = cast(context.input(1), DType::kFloat64);
    if (range.shape() != Shape{2})
      reject("the range must have shape [2], but has {}", to_string(range.shape()));
    require_rank(context.input(2).shape(), 0, "the number of bins");
    const std::int64_t bins = context.input(2).item<std::int32_t>();
    if (bins <= 0) reject("the number of bins must be positive, not {}", bins);
    const double low = range.values<double>()[0];
    const double high = range.values<double>()[1];
    const double step = high / static_cast<double>(bins) - low / static_cast<double>(bins);
    if (!std::isfinite(step) || step <= 0) reject("there is no range from {} to {}", low, high);
    const Tensor values = cast(context.input(0), DType::kFloat64);
    Tensor histogram = Tensor::zeros(DType::kInt64, {bins});
    const auto counts = histogram.mutable_values<std::int64_t>();
    for (const double value : values.values<double>()) {
      context.cancellation().check(3);
      if (std::isnan(value)) reject("a value is NaN");
      ++counts[static_cast<std::int64_t>(
          std::clamp((value - low) / step, 0.0, static_cast<double>(bins - 1)))];
    }
    context.set_output(0, cast(histogram, dtype));
  };
}

}  // namespace

void add_histogram_kernel(Device& device) { device.add("HistogramFixedWidth", make_histogram); }

}  // namespace headrace::cpu

#include <cmath>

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

}  // namespace

void add_guard_kernels(Device& device) {
  for (const char* op : {"PreventGradient", "RefIdentity"})
    device.add_simple(op, [](KernelContext& context) { context.set_output(0, context.input(0)); });
  device.add("CheckNumerics", make_check_numerics);
}

}  // namespace headrace::cpu

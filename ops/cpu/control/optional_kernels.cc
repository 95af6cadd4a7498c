#include "core/fail.h"
#include "ops/cpu/base/kernels.h"
#include "ops/runtime/optional_value.h"
#include "ops/shapes/schemas.h"

namespace headrace::cpu {
namespace {

void wrap_in_optional(KernelContext& context) {
  std::vector<Tensor> components;
  for (int i = 0; i < context.input_count(); ++i) components.push_back(context.input(i));
  context.set_output(0, OptionalValue::holding(std::move(components)));
}

Kernel make_optional_get_value(const KernelSetup& setup) {
  return [types = setup.node.outputs](KernelContext& context) {
    const auto components = OptionalValue::of(context.input(0)).components();
    if (components.size() != types.size())
      reject("the optional has {} components, not {}", components.size(), types.size());
    for (int i = 0; i < std::ssize(types); ++i) {
      if (!types[i].admits(components[i])) {
        reject("component {} of the optional is {}, not {}", i, to_string(Type::of(components[i])),
               to_string(types[i]));
      }
      context.set_output(i, components[i]);
    }
  };
}

/// Stands for an intermediate value of the branch that was not taken, which nothing reads.
Kernel make_fake_parameter(const KernelSetup& setup) {
  Shape shape{Dims(setup.node.outputs[0].shape)};
  std::ranges::replace(shape, kUnknownDim, 0);
  return [shape, dtype = setup.node.outputs[0].dtype](KernelContext& context) {
    context.set_output(0, Tensor::zeros(dtype, shape));
  };
}

}  // namespace

void add_optional_kernels(Device& device) {
  device.add_simple("OptionalNone",
                    [](KernelContext& context) { context.set_output(0, OptionalValue::none()); });
  device.add_simple("OptionalFromValue", wrap_in_optional);
  device.add_simple("OptionalHasValue", [](KernelContext& context) {
    context.set_output(0, Tensor::scalar(OptionalValue::of(context.input(0)).has_value()));
  });
  device.add("OptionalGetValue", make_optional_get_value);
  device.add("FakeParam", make_fake_parameter);
}

}  // namespace headrace::cpu

#include <fmt/ranges.h>

#include "core/fail.h"
#include "ops/control/condition.h"
#include "ops/cpu/base/function_call.h"
#include "ops/cpu/base/kernels.h"
#include "ops/shapes/schemas.h"

namespace headrace::cpu {
namespace {

std::shared_ptr<FunctionCall> call_of(const KernelSetup& setup, std::string_view attr) {
  return std::make_shared<FunctionCall>(setup, setup.node.attr<FunctionRef>(attr));
}

Kernel make_call(const KernelSetup& setup) {
  return [call = call_of(setup, "f")](KernelContext& context) { call->run(context, 0); };
}

Kernel make_if(const KernelSetup& setup) {
  return [on_true = call_of(setup, "then_branch"),
          on_false = call_of(setup, "else_branch")](KernelContext& context) {
    (holds_true(context.input(0)) ? on_true : on_false)->run(context, 1);
  };
}

Kernel make_case(const KernelSetup& setup) {
  std::vector<std::shared_ptr<FunctionCall>> branches;
  for (const FunctionRef& branch : setup.node.list_attr<FunctionRef>("branches"))
    branches.push_back(std::make_shared<FunctionCall>(setup, branch));
  if (branches.empty()) reject("it has no branches");
  return [branches](KernelContext& context) {
    branches[chosen_branch(context.input(0), branches.size())]->run(context, 1);
  };
}

Kernel make_assert(const KernelSetup& setup) {
  return [shown = setup.node.attr<std::int64_t>("summarize")](KernelContext& context) {
    const Tensor& condition = context.input(0);
    if (condition.rank() > 0)
      reject("the condition must be a scalar, not {}", to_string(condition.shape()));
    if (condition.item<bool>()) return;
    std::vector<std::string> parts;
    for (int i = 1; i < context.input_count(); ++i) {
      const Tensor& data = context.input(i);
      const bool is_message = data.dtype() == DType::kString && data.rank() == 0;
      parts.push_back(is_message ? data.item<std::string>()
                                 : to_string(data, shown < 0 ? data.size() : shown));
    }
    reject("assertion failed: {}", fmt::join(parts, " "));
  };
}

Kernel make_ensure_shape(const KernelSetup& setup) {
  return [shape = shape_attr(setup.node, "shape")](KernelContext& context) {
    const Tensor& input = context.input(0);
    if (!shape.is_compatible_with(input.shape()))
      reject("the shape is {}, but {} is needed", to_string(input.shape()), to_string(shape));
    context.set_output(0, input);
  };
}

}  // namespace

void add_call_kernels(Device& device) {
  for (const char* op : {"PartitionedCall", "StatefulPartitionedCall"}) device.add(op, make_call);
  for (const char* op : {"If", "StatelessIf"}) device.add(op, make_if);
  for (const char* op : {"Case", "StatelessCase"}) device.add(op, make_case);
  device.add("Assert", make_assert);
  device.add("EnsureShape", make_ensure_shape);
}

}  // namespace headrace::cpu

#include "ops/cuda/runtime/launch.h"
#include "ops/cuda/training/optimizer_source.h"
#include "ops/state/optimizer_rules.h"

namespace headrace::cuda {
namespace {

/// Updates all of an optimizer's variables in one kernel. Its scalars stay on the device, so that
/// a replay sees a new learning rate.
struct OptimizerKernel {
  /// As in optimizer.cuh.
  struct Update {
    std::array<const void*, kMostOptimizerVariables> before{};
    std::array<void*, kMostOptimizerVariables> after{};
    std::array<const void*, kMostOptimizerScalars> scalars{};
    const void* gradient = nullptr;
  };

  void operator()(KernelContext& context) const {
    Gpu& gpu = Gpu::current();
    const Tensor& gradient = context.input(gradient_input);
    Update update{.gradient = Gpu::address(gradient)};
    for (int input = variable_count, count = 0; input < context.input_count(); ++input) {
      if (input == gradient_input) continue;
      check_is_scalar(*def, input, context.input(input));
      update.scalars[count++] = context.input(input).data();
    }
    OptimizerVariables variables{};
    for (int k = 0; k < variable_count; ++k)
      variables[k] = &variable_of(context.input(k), gradient.dtype());
    if (outputs_ref) context.set_output(0, context.input(0));

    const auto locks = lock_by_address(variables);
    VariableAliases aliases{};
    std::array<Tensor, kMostOptimizerVariables> results;
    for (int k = 0; k < variable_count; ++k) {
      variables[k]->check_initialized();
      const Tensor& value = gpu.value_of(*variables[k]);
      check_gradient_fits(*variables[k], value, gradient);
      aliases[k] = static_cast<int>(std::ranges::find(variables, variables[k]) - variables.begin());
      if (aliases[k] == k)
        results[k] = gpu.may_overwrite(value) ? value : gpu.allocate(value.dtype(), value.shape());
      update.before[k] = Gpu::address(value);
      update.after[k] = Gpu::address(results[aliases[k]]);
    }
    const auto packs = ceil_div(static_cast<std::int64_t>(gradient.byte_size()), 16);
    launch_over(packs, function(gradient.dtype(), aliases), update, gradient.size());
    for (int k = 0; k < variable_count; ++k) gpu.value_of(*variables[k]) = results[aliases[k]];
  }

  const std::shared_ptr<const Function>& function(DType dtype,
                                                  const VariableAliases& aliases) const {
    std::shared_ptr<const Function>& found = (*functions)[aliases];
    if (!found)
      found = find_kernel("optimizer", "optimize",
                          real_definitions(dtype) + definitions(option, aliases));
    return found;
  }

  std::string (*definitions)(bool option, const VariableAliases&);
  const OpDef* def;
  int variable_count;
  int gradient_input;
  bool option;
  bool outputs_ref;
  std::shared_ptr<std::map<VariableAliases, std::shared_ptr<const Function>>> functions =
      std::make_shared<decltype(functions)::element_type>();
};

std::string optimizer_obstacle(const Module& /*module*/, const Node& node) {
  return contains(kFloats | kHalves, node.attr<DType>("T")) ? "" : kDTypeObstacle;
}

}  // namespace

void add_optimizer_kernels(KernelTable& table) {
  optimizers::for_each_op(
      [&]<template <class> class Rule>(const std::string& op, const char* option) {
        const auto make = [option](const GpuSetup& setup) -> Kernel {
          const Node& node = setup.node;
          return OptimizerKernel{optimizer_definitions<Rule>,       node.def,
                                 Rule<float>::kVariables,           Rule<float>::kGradient,
                                 option && node.attr<bool>(option), !node.outputs.empty()};
        };
        table.add(op, {make, {}, optimizer_obstacle});
      });
}

}  // namespace headrace::cuda

#include "core/dispatch.h"
#include "ops/cuda/codegen/region.h"
#include "ops/cuda/kernels/kernels.h"
#include "ops/elementwise/formula.h"

// As on the CPU. A variable's value moves to the side whose kernel last used it.
namespace headrace::cuda {
namespace {

Kernel make_read(const GpuSetup& setup) {
  if (setup.node.op == "Snapshot" && !setup.node.inputs[0].type().is_ref)
    return setup.host.make_kernel(setup);
  return [dtype = setup.node.outputs[0].dtype](KernelContext& context) {
    Variable& variable = variable_of(context.input(0), dtype);
    const auto lock = lock_resource(variable.mutex);
    variable.check_initialized();
    context.set_output(0, Gpu::current().value_of(variable));
  };
}

Kernel make_assign(const GpuSetup& setup) {
  return [outputs_ref = !setup.node.outputs.empty(),
          validates = setup.node.attr<bool>("validate_shape")](KernelContext& context) {
    Gpu& gpu = Gpu::current();
    const Tensor& value = context.input(1);
    Variable& variable = variable_of(context.input(0), value.dtype());
    if (outputs_ref) context.set_output(0, context.input(0));
    const auto lock = lock_resource(variable.mutex);
    Tensor& held = gpu.value_of(variable);
    if (validates)
      variable.check_fits(held.has_value() ? held.shape() : variable.declared_shape, value);
    // Its caller may go on to write to a tensor that it lent us.
    held = Buffer::of(value) && !gpu.is_fed(value) ? value : gpu.duplicate(value);
  };
}

GpuOp updating(const std::string& op) {
  const auto make = [op](const GpuSetup& setup) -> Kernel {
    const auto plans = std::make_shared<RegionPlans>(
        [op](RegionPlans::Inputs inputs) { return RegionPlans::plan_op(op, {}, inputs); });
    return [plans, outputs_ref = !setup.node.outputs.empty()](KernelContext& context) {
      Gpu& gpu = Gpu::current();
      const Tensor& change = context.input(1);
      Variable& variable = variable_of(context.input(0), change.dtype());
      if (outputs_ref) context.set_output(0, context.input(0));
      const auto lock = lock_resource(variable.mutex);
      variable.check_initialized();
      Tensor& value = gpu.value_of(variable);
      variable.check_fits(value.shape(), change);
      if (value.size() == 0) return;
      Tensor result = gpu.may_overwrite(value) ? value : Tensor();
      const std::array<const Tensor*, 2> inputs = {&value, &change};
      plans->find(inputs)->run(gpu, inputs, {&result, 1});
      value = std::move(result);
    };
  };
  const auto obstacle = [op](const Module& /*module*/, const Node& node) -> std::string {
    return find_formula(op, widened(node.inputs[1].dtype())) ? "" : kDTypeObstacle;
  };
  return {make, {}, obstacle};
}

}  // namespace

void add_variable_kernels(KernelTable& table) {
  for (const char* op : {"ReadVariableOp", "Snapshot"}) table.add(op, {make_read});
  for (const char* op : {"Assign", "AssignVariableOp"}) table.add(op, {make_assign});
  for (const char* op : {"AssignAdd", "AssignAddVariableOp"}) table.add(op, updating("AddV2"));
  for (const char* op : {"AssignSub", "AssignSubVariableOp"}) table.add(op, updating("Sub"));
}

}  // namespace headrace::cuda

#include "core/dispatch.h"
#include "ops/array/gather.h"
#include "ops/cuda/codegen/indexed_read.h"
#include "ops/cuda/codegen/region.h"
#include "ops/cuda/indexing/indexing_kernels.h"

namespace headrace::cuda {
namespace {

Kernel make_variable_gather(const GpuSetup& setup) {
  const auto batch_dims = setup.node.attr<std::int64_t>("batch_dims");
  if (batch_dims < 0) reject("batch_dims is {}, but must not be negative", batch_dims);
  if (!contains(kInts, setup.node.inputs[1].dtype()))
    fail_unsupported(setup.node.inputs[1].dtype());
  const auto plans = std::make_shared<RegionPlans>([batch_dims](RegionPlans::Inputs inputs) {
    const Tensor axis = Tensor::scalar(batch_dims);
    return RegionPlans::plan_op("GatherV2", {{"batch_dims", batch_dims}},
                                std::array{inputs[0], inputs[1], &axis});
  });
  return [plans, batch_dims, dtype = setup.node.outputs[0].dtype](KernelContext& context) {
    Gpu& gpu = Gpu::current();
    Variable& variable = variable_of(context.input(0), dtype);
    const auto lock = lock_resource(variable.mutex);
    variable.check_initialized();
    const std::array<const Tensor*, 2> inputs = {&gpu.value_of(variable), &context.input(1)};
    const GatherAxes axes(inputs[0]->shape(), inputs[1]->shape(), batch_dims, batch_dims);
    Tensor output = gpu.allocate(dtype, axes.output);
    if (output.size() > 0) {
      const RegionPlan* plan = plans->find(inputs);
      if (!plan) reject("{}", kBadIndexMessage);  // the variable is empty
      plan->run(gpu, inputs, {&output, 1});
    }
    context.set_output(0, std::move(output));
  };
}

}  // namespace

void add_variable_gather_kernel(KernelTable& table) {
  table.add("ResourceGather", {make_variable_gather});
}

}  // namespace headrace::cuda

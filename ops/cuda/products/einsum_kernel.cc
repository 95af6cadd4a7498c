#include "ops/cuda/kernels/strided_copy.h"
#include "ops/cuda/runtime/launch.h"
#include "ops/math/einsum_evaluator.h"

// The steps that `einsum_lowering` writes as nodes, by the same kernels, and so with the same bits.
namespace headrace::cuda {
namespace {

Kernel make_einsum(const GpuSetup& setup) {
  const auto make = [&](const KernelSetup& step) {
    return setup.table.find(step.node.op)->make({step, setup.host, setup.table});
  };
  const auto copy = [](const KernelContext& /*context*/, const Tensor& from, const Shape& shape,
                       const Dims& strides) { return strided_copy(from, shape, strides); };
  return [evaluate = EinsumEvaluator(make, setup, copy),
          otherwise = on_the_host(setup)](KernelContext& context) {
    EinsumEvaluator::Result result = evaluate(context);
    if (!result.values.has_value() || !result.diagonal.empty()) return otherwise(context);
    context.set_output(0, std::move(result.values));
  };
}

std::string einsum_obstacle(const Module& module, const Node& node) {
  return node.inputs.size() == 1 ? needs_dtype(kNumbers | kHalves)(module, node)
                                 : product_obstacle(module, node);
}

}  // namespace

void add_einsum_kernel(KernelTable& table) {
  table.add("Einsum", {make_einsum, {}, einsum_obstacle});
}

}  // namespace headrace::cuda

#pragma once

#include <headrace/builder.h>
#include <headrace/ops.h>

#include "ops/cuda/codegen/region.h"

namespace headrace::cuda {

/// A step of a kernel that is written as ops, and runs as a fused region.
class RegionFormula {
 public:
  /// Gets an argument for each input, whose shape only `inputs` tells.
  using Build = std::function<std::vector<Expr>(const std::vector<Expr>& arguments,
                                                RegionPlans::Inputs inputs)>;

  explicit RegionFormula(Build build)
      : plans_(
            std::make_shared<RegionPlans>([build = std::move(build)](RegionPlans::Inputs inputs) {
              return plan(build, inputs);
            })) {}

  /// The inputs must be on the device, with the same dtypes in each call. Empty where fused code
  /// does not apply.
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs) const {
    std::vector<const Tensor*> addresses;
    for (const Tensor& input : inputs) addresses.push_back(&input);
    const RegionPlan* found = plans_->find(addresses);
    std::vector<Tensor> outputs(found ? found->output_count() : 0);
    if (found) found->run(Gpu::current(), addresses, outputs);
    return outputs;
  }

 private:
  static std::unique_ptr<RegionPlan> plan(const Build& build, RegionPlans::Inputs inputs) {
    Module module(op_registry());
    Builder builder(module);
    std::vector<Expr> arguments;
    std::vector<Shape> shapes;
    for (const Tensor* input : inputs) {
      arguments.push_back(
          builder.op("_Arg", {}, {{"T", input->dtype()}, {"index", shapes.size()}}));
      shapes.push_back(input->shape());
    }
    for (int port = 0; const Expr& result : build(arguments, inputs))
      builder.op("_Retval", {result}, {{"index", port++}});
    const std::optional<FusedProgram> program = FusedProgram::lower(module.graph);
    return program ? RegionPlan::make(*program, shapes) : nullptr;
  }

  std::shared_ptr<RegionPlans> plans_;
};

}  // namespace headrace::cuda

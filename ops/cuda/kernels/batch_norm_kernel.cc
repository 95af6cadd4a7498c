#include <headrace/ops.h>

#include "ops/cuda/codegen/region.h"
#include "ops/cuda/runtime/launch.h"
#include "ops/cuda/training/batch_statistics.h"
#include "ops/nn/batch_norm.h"

namespace headrace::cuda {
namespace {

/// By given statistics, with the CPU kernel's roundings.
std::optional<FusedProgram> normalizing_program(DType dtype, float epsilon) {
  Graph body(op_registry());
  const auto apply = [&](const char* op, const std::vector<Value>& inputs,
                         const Attrs& attrs = {}) {
    return body.add({op, inputs, attrs}).output();
  };
  std::array<Value, 5> in;
  for (int i = 0; i < std::ssize(in); ++i)
    in[i] = apply("_Arg", {}, {{"T", i == BatchNorm::kX ? dtype : DType::kFloat32}, {"index", i}});
  const Value variance = apply("AddV2", {in[BatchNorm::kVariance],
                                         apply("Const", {}, {{"value", Tensor::scalar(epsilon)}})});
  const Value factor =
      apply("Mul", {in[BatchNorm::kScale], apply("Reciprocal", {apply("Sqrt", {variance})})});
  const Value x = apply("Cast", {in[BatchNorm::kX]}, {{"DstT", DType::kFloat32}});
  const Value scaled = apply("Mul", {apply("Sub", {x, in[BatchNorm::kMean]}), factor});
  const Value y =
      apply("Cast", {apply("AddV2", {scaled, in[BatchNorm::kOffset]})}, {{"DstT", dtype}});
  body.add({"_Retval", {y}, {{"index", 0}}});
  return FusedProgram::lower(body);
}

Kernel make_batch_norm(const GpuSetup& setup) {
  const BatchNorm norm(setup.node);
  const auto plan = [norm,
                     program = normalizing_program(setup.node.outputs[0].dtype, norm.epsilon)](
                        RegionPlans::Inputs inputs) {
    std::array<Shape, 5> shapes;
    std::ranges::transform(inputs, shapes.begin(), &Tensor::shape);
    Shape per_channel(Dims::filled(norm.rank - norm.channel_axis(), 1));
    per_channel[0] = norm.channels(shapes);
    std::fill(shapes.begin() + 1, shapes.end(), per_channel);
    return program && inputs[BatchNorm::kX]->size() > 0 ? RegionPlan::make(*program, shapes)
                                                        : nullptr;
  };
  return [is_training = norm.is_training, measure = BatchStatistics(norm),
          plans = std::make_shared<RegionPlans>(plan), otherwise = on_the_host(setup),
          third_space = setup.node.outputs.size() > 5 ? resident_copy(Tensor::scalar(0.0F))
                                                      : Tensor()](KernelContext& context) {
    std::array<const Tensor*, 5> inputs{};
    for (int i = 0; i < std::ssize(inputs); ++i) inputs[i] = &context.input(i);
    const RegionPlan* found = plans->find(inputs);
    if (!found) return otherwise(context);
    const std::vector<Tensor> statistics =
        is_training ? measure(context)
                    : std::vector{*inputs[BatchNorm::kMean], *inputs[BatchNorm::kVariance],
                                  *inputs[BatchNorm::kMean], *inputs[BatchNorm::kVariance]};
    if (statistics.empty()) return otherwise(context);
    inputs[BatchNorm::kMean] = &statistics[2];
    inputs[BatchNorm::kVariance] = &statistics[3];
    Tensor y;
    found->run(Gpu::current(), inputs, std::span(&y, 1));
    context.set_output(0, std::move(y));
    for (int port = 1; const Tensor& statistic : statistics) context.set_output(port++, statistic);
    if (third_space.has_value()) context.set_output(5, third_space);
  };
}

std::string batch_norm_obstacle(const Module& module, const Node& node) {
  if (node.outputs[1].dtype != DType::kFloat32) return "its statistics are not float32";
  return needs_dtype(kHalves | TypeList<float>())(module, node);
}

}  // namespace

void add_batch_norm_kernel(KernelTable& table) {
  for (const char* op : kBatchNormOps) table.add(op, {make_batch_norm, {}, batch_norm_obstacle});
}

}  // namespace headrace::cuda

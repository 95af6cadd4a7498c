// A new op with its kernel, and a pass that fuses a * b + c into it.
#include <cmath>

#include <headrace/plugin.h>

using namespace headrace;

namespace {

void mul_add(KernelContext& context) {
  const Shape shape = context.input(0)
                          .shape()
                          .merged_with(context.input(1).shape())
                          .merged_with(context.input(2).shape());
  const auto a = context.input(0).values<float>();
  const auto b = context.input(1).values<float>();
  const auto c = context.input(2).values<float>();
  const auto y = context.allocate_output(0, DType::kFloat32, shape).mutable_values<float>();
  context.parallel_for(std::ssize(y), /*ns_per_item=*/0.5,
                       [&](std::int64_t begin, std::int64_t end) {
                         for (std::int64_t i = begin; i < end; ++i)
                           y[i] = std::fma(a[i], b[i], c[i]);
                       });
}

/// How the op is written to a GraphDef, for TensorFlow does not know it.
std::vector<Value> expand(const Node& node, Rewriter& rewriter) {
  return {rewriter.add("AddV2",
                       {rewriter.add("Mul", {node.inputs[0], node.inputs[1]}), node.inputs[2]})};
}

Match fuse(const Node& add, Rewriter& rewriter, const PassContext& context) {
  const Node& mul = *add.inputs[0].node;
  if (mul.op != "Mul" || add.outputs[0].dtype != DType::kFloat32) return {};
  if (rewriter.graph().use_count(mul) > 1) return Decline{"the product has other uses"};
  const std::vector<Value> operands = {mul.inputs[0], mul.inputs[1], add.inputs[1]};
  for (const Value& operand : operands) {
    if (operand.shape() != add.outputs[0].shape) return Decline{"an operand is broadcast"};
  }
  if (add.outputs[0].shape.num_elements() < context.option<std::int64_t>("min_size"))
    return Decline{"it is small, or of unknown size"};
  return rewriter.add("MulAdd", operands);
}

}  // namespace

HEADRACE_PLUGIN(registries) {
  registries.ops.add(OpDef("MulAdd", "a: float32, b: float32, c: float32 -> y: float32")
                         .shape([](const Node& node) { return node.inputs[0].shape(); })
                         .exported_as(expand));
  registries.cpu.add_simple("MulAdd", mul_add);

  Pass pass = pattern_pass("fuse_mul_add", "AddV2", fuse);
  pass.options = {{"min_size", 0}};
  pass.is_exact = false;  // one rounding in place of two
  registries.passes.add(pass);
}

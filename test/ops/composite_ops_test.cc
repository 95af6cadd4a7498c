#include <headrace/builder.h>
#include <headrace/formula.h>

#include "test/passes/rewrites.h"

// Ops that are not built in, and what the hooks of OpDef give them.
namespace headrace {
namespace {

class CompositeOps : public testing::Test {
 protected:
  CompositeOps() {
    const auto swish = [](const Node& /*node*/, const std::vector<Expr>& in) {
      return std::vector{in[0] * in[0].builder().op("Sigmoid", {in[0]})};
    };
    for (const char* name : {"Placeholder", "Const", "_Arg", "_Retval", "Mul", "Sigmoid"})
      ops.add(op_registry().find(name));
    ops.add(OpDef("Swish", "x: T -> y: T").formula(swish));
    ops.add(OpDef("Twice", "x: T -> output: *")
                .formula([](const Node& /*node*/, const std::vector<Expr>& in) {
                  const Expr once = in[0].builder().op("Swish", {in[0]});
                  return std::vector{once, once.builder().op("Swish", {once})};
                }));
    ops.add(OpDef("Endless", "x: T -> y: T")
                .formula([](const Node& /*node*/, const std::vector<Expr>& in) {
                  return std::vector{in[0].builder().op("Endless", {in[0]})};
                }));
  }

  OpRegistry ops;
  Module module{ops};
  Builder builder{module};
};

TEST_F(CompositeOps, TakeTheirOutputsFromTheirFormulas) {
  const Node& twice =
      builder.op("Twice", {builder.placeholder("x", DType::kFloat64, {2, kUnknownDim})}).node();
  EXPECT_EQ(twice.outputs, std::vector<Type>(2, {DType::kFloat64, {2, kUnknownDim}}));
  EXPECT_EQ(formula_of(twice), formula_of(twice));
}

TEST_F(CompositeOps, RunAsTheirFormulasWithAnyPasses) {
  builder.op("Twice", {builder.placeholder("x", DType::kFloat32, {3})}).named("y");
  const Tensor given = random_tensor(DType::kFloat32, {3});
  const auto swish = [](const Tensor& x) { return run_op("Mul", {x, run_op("Sigmoid", {x})}); };
  for (const char* passes : {"none", "composite_expansion"}) {
    EXPECT_EQ(Session(module, {passes}).run({"y", "y:1"}, {{"x", given}}),
              (std::vector{swish(given), swish(swish(given))}));
  }
}

TEST_F(CompositeOps, CannotBeDefinedByThemselves) {
  const Expr one = builder.constant(1.0F);
  EXPECT_THAT([&] { builder.op("Endless", {one}); },
              testing::ThrowsMessage<Error>(HasSubstr("nested over 32 deep")));
}

}  // namespace
}  // namespace headrace

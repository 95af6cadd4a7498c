#include <fmt/ranges.h>

#include "test/cuda/device/near_results.h"

namespace headrace {
namespace {

using Training = GpuTest;

/// An optimizer on `count` variables, which are `v0` and so on, with `scalars` fed as `s0` and so
/// on.
struct OptimizerCase {
  std::string op;
  int count;
  int scalars;
  std::string attrs = {};
};

std::string optimizer_graph(const OptimizerCase& optimizer, const std::string& dtype,
                            bool is_aliased = false) {
  const bool is_resource = optimizer.op.starts_with("Resource");
  std::string graph =
      fmt::format("g = Placeholder() dtype={0}\nstart = Const() value={0}<3,7>[4]\n", dtype);
  std::vector<std::string> operands;
  std::vector<std::string> inits;
  for (int k = 0; k < optimizer.count; ++k) {
    graph += fmt::format(
        "v{0} = {1}() dtype={2} shape=<3,7> shared_name=\"v{0}\"\ninit{0} = {3}(v{0}, start)\n", k,
        is_resource ? "VarHandleOp" : "VariableV2", dtype,
        is_resource ? "AssignVariableOp" : "Assign");
    operands.push_back(fmt::format("v{}", is_aliased ? 0 : k));
    inits.push_back(fmt::format("^init{}", k));
  }
  for (int i = 0; i < optimizer.scalars; ++i) {
    graph += fmt::format("s{} = Placeholder() dtype={}\n", i, dtype);
    operands.push_back(fmt::format("s{}", i));
  }
  operands.insert(operands.end() - int{optimizer.op.ends_with("Momentum")}, "g");
  graph += fmt::format("init = NoOp({})\nstep = {}({}) {}\n", fmt::join(inits, ", "), optimizer.op,
                       fmt::join(operands, ", "), optimizer.attrs);
  for (int k = 0; k < optimizer.count; ++k) {
    graph += is_resource ? fmt::format("r{0} = ReadVariableOp(v{0}) dtype={1}\n", k, dtype)
                         : fmt::format("r{0} = Identity(v{0})\n", k);
  }
  return graph;
}

/// Steps with new gradients and scalars, often enough to be replayed.
void expect_steps_as_on_cpu(const OptimizerCase& optimizer, DType dtype, bool is_aliased = false) {
  SCOPED_TRACE(optimizer.op);
  const Module module =
      parse(optimizer_graph(optimizer, std::string(to_string(dtype)), is_aliased));
  ASSERT_EQ(gpu().obstacle(module, module.graph.node("step")), "");
  const Session reference(module, {"none"});
  const Session session(module, on_gpu());
  for (const Session* side : {&reference, &session}) {
    side->run({}, {}, {"init"});
    for (unsigned run = 0; run <= kRunsToReplay; ++run) {
      std::map<std::string, Tensor> feeds = {{"g", random_tensor(dtype, {3, 7}, run)}};
      for (int i = 0; i < optimizer.scalars; ++i)
        feeds[fmt::format("s{}", i)] = cast(Tensor::scalar(0.9 - 0.1 * i - 0.01 * run), dtype);
      side->run({}, feeds, {"step"});
    }
  }
  for (int k = 0; k < optimizer.count; ++k) {
    const std::string name = fmt::format("r{}", k);
    EXPECT_TRUE(is_exactly(session.run({name})[0], reference.run({name})[0])) << name;
  }
}

TEST_F(Training, OptimizersGiveTheBitsOfTheCpu) {
  const std::vector<OptimizerCase> cases = {
      {"ApplyGradientDescent", 1, 1},
      {"ResourceApplyMomentum", 2, 2},
      {"ResourceApplyKerasMomentum", 2, 2, "use_nesterov=true"},
      {"ApplyAdagrad", 2, 1, "update_slots=false"},
      {"ResourceApplyAdagradV2", 2, 2},
      {"ApplyAdam", 3, 6, "use_nesterov=true"},
      {"ResourceApplyRMSProp", 3, 4},
      {"ResourceApplyCenteredRMSProp", 4, 4},
      {"ResourceApplyAdadelta", 3, 3}};
  for (const OptimizerCase& optimizer : cases) expect_steps_as_on_cpu(optimizer, DType::kFloat32);
  for (const DType dtype : {DType::kFloat64, DType::kFloat16, DType::kBFloat16})
    expect_steps_as_on_cpu({"ResourceApplyAdam", 3, 6}, dtype);
  expect_steps_as_on_cpu({"ResourceApplyMomentum", 2, 2}, DType::kFloat32, true);
}

TEST_F(Training, AnUpdateSparesWhatWasReadAndIsReplayed) {
  const Module module = parse(optimizer_graph({"ResourceApplyGradientDescent", 1, 1}, "float32") +
                              "again = ResourceApplyGradientDescent(v0, s0, g, ^step)");
  const Session session(module, on_gpu());
  const std::map<std::string, Tensor> feeds = {{"g", tensor("float32<3,7>[1]")},
                                               {"s0", Tensor::scalar(0.5F)}};
  session.run({}, {}, {"init"});
  session.run({}, feeds, {"again"});
  const Tensor held = session.run({"r0"}, {}, {}, {.keeps_results_on_device = true})[0];
  const long replays = emulator() ? emulator()->graph_launches.load() : 0;
  for (int run = 0; run < kRunsToReplay; ++run) session.run({}, feeds, {"again"});
  EXPECT_EQ(held, tensor("float32<3,7>[3]"));
  EXPECT_EQ(session.run({"r0"})[0], tensor("float32<3,7>[-2]"));
  if (emulator()) {
    EXPECT_GT(emulator()->graph_launches, replays);
  }
}

TEST_F(Training, OptimizersFailAsOnTheCpu) {
  const Module module = parse(optimizer_graph({"ResourceApplyAdagrad", 2, 1}, "float32"));
  const auto errors = [&](const SessionOptions& options) {
    const Session session(module, options);
    const auto error_with = [&](const char* gradient, const char* rate) {
      return error_of(
          [&] { session.run({}, {{"g", tensor(gradient)}, {"s0", tensor(rate)}}, {"step"}); });
    };
    const std::string uninitialized = error_with("float32<3,7>[1]", "float32<>[1]");
    session.run({}, {}, {"init"});
    return std::vector{uninitialized, error_with("float32<21>[1]", "float32<>[1]"),
                       error_with("float32<3,7>[1]", "float32<1>[1]")};
  };
  EXPECT_EQ(errors(on_gpu("none")), errors({"none"}));
}

TEST_F(Training, LossesAreNearTheCpus) {
  constexpr int kClasses = 300;  // more than a block has threads
  Tensor logits = random_tensor(DType::kFloat32, {3, kClasses});
  const std::span values = logits.mutable_values<float>();
  values[1] = -INFINITY;
  std::ranges::fill(values.last(kClasses), -INFINITY);
  expect_near_on_both({"LogSoftmax", {logits}});
  expect_near_on_both({"SoftmaxCrossEntropyWithLogits",
                       {logits, random_tensor(DType::kFloat32, {1, kClasses}, 2)}});
  expect_near_on_both(
      {"SparseSoftmaxCrossEntropyWithLogits", {logits, tensor("int64<3>[0,299,7]")}});
  // The loss of a sure answer is far below the precision of the total.
  expect_near_on_both({"SparseSoftmaxCrossEntropyWithLogits",
                       {tensor("float32<1,3>[0,30,1]"), tensor("int64<1>[1]")}});
  expect_near_on_both({"SparseSoftmaxCrossEntropyWithLogits",
                       {random_tensor(DType::kFloat16, {2, 5}), tensor("int32<2>[4,0]")}},
                      2e-3);
}

TEST_F(Training, ALabelOutOfRangeIsAnError) {
  const Session session(parse("x = Placeholder() dtype=float32\nlabels = Placeholder() "
                              "dtype=int64\nloss = SparseSoftmaxCrossEntropyWithLogits(x, labels)"),
                        on_gpu());
  for (const char* labels : {"int64<2>[0,3]", "int64<2>[-1,0]"}) {
    EXPECT_THAT(error_of([&] {
                  session.run({"loss"},
                              {{"x", tensor("float32<2,3>[1]")}, {"labels", tensor(labels)}});
                }),
                testing::AllOf(HasSubstr("'loss'"), HasSubstr("is not in [0, 3)")));
  }
}

}  // namespace
}  // namespace headrace

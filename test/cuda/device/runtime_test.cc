#include <thread>

#include <fmt/format.h>

#include <headrace/builder.h>

#include "test/cuda/device/gpu_test.h"

namespace headrace {
namespace {

/// On the emulator, which counts them, checks whether graphs were replayed.
class Runtime : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (!IsSkipped() && emulator()) emulator()->graph_launches = 0;
  }
  static void expect_replays() {
    if (emulator()) {
      EXPECT_GT(emulator()->graph_launches, 0);
    }
  }
};

const Type kFloats100 = {DType::kFloat32, {100}};

// y = -3x, in five launches unless it is fused.
constexpr const char* kChain = R"(
x = Placeholder() dtype=float32
a = AddV2(x, x)
b = AddV2(a, x)
c = Neg(b)
d = Neg(c)
y = Neg(d)
)";

Tensor chain_of(const Tensor& x) {
  return run_op("Neg", {run_op("Mul", {x, Tensor::scalar(3.0F)})});
}

constexpr const char* kTwoVariables = R"(
x = Placeholder() dtype=float32
v = VarHandleOp() dtype=float32 shared_name="v"
w = VarHandleOp() dtype=float32 shared_name="w"
ones = Const() value=float32<100>[1]
twos = Const() value=float32<100>[2]
init_v = AssignVariableOp(v, ones)
init_w = AssignVariableOp(w, twos)
init = NoOp(^init_v, ^init_w)
old_v = ReadVariableOp(v) dtype=float32
old_w = ReadVariableOp(w) dtype=float32
)";

void expect_variables_as_on_cpu(const std::string& nodes, const std::vector<std::string>& fetches) {
  expect_as_on_cpu(kTwoVariables + nodes, fetches, {{"x", kFloats100}}, {"init"});
}

TEST_F(Runtime, TakesFeedsAndLeavesResultsOnEitherSide) {
  const Session session(parse(kChain), on_gpu("none"));
  for (const bool feeds_device : {false, true}) {
    for (const bool keeps : {false, true}) {
      std::vector<std::pair<Tensor, std::vector<Tensor>>> runs;
      for (unsigned run = 0; run < kRunsToReplay; ++run) {
        const Tensor x = random_tensor(DType::kFloat32, {100}, run);
        runs.emplace_back(
            x, session.run({"y", "x", "y"}, {{"x", feeds_device ? gpu().to_device(x) : x}}, {},
                           {.keeps_results_on_device = keeps}));
      }
      // Later runs must have left earlier results alone.
      for (const auto& [x, results] : runs) {
        for (const Tensor& result : results) EXPECT_EQ(result.is_on_device(), keeps);
        EXPECT_THAT(results, ElementsAre(chain_of(x), x, chain_of(x)));
      }
    }
  }
  expect_replays();
}

TEST_F(Runtime, TakesBorrowedMemoryThatIsNotAligned) {
  const Tensor whole = gpu().to_device(tensor("float32<6>[1,2,3,4,5,6]"));
  const Tensor x = gpu().borrow(DType::kFloat32, {5}, static_cast<const float*>(whole.data()) + 1,
                                whole.device_memory()->device(), nullptr);
  const Session session(parse(kChain), on_gpu("none"));
  for (int run = 0; run < kRunsToReplay; ++run)
    EXPECT_EQ(session.run({"y"}, {{"x", x}})[0], tensor("float32<5>[-6,-9,-12,-15,-18]"));
}

TEST_F(Runtime, TakesEmptyTensorsAndScalars) {
  for (const Shape& shape : {Shape{0, 3}, Shape{}})
    expect_as_on_cpu(kChain, {"y", "a"}, {{"x", {DType::kFloat32, shape}}});
}

TEST_F(Runtime, CopiesMoreThanItsStagingBufferHolds) {
  Tensor x(DType::kInt64, {5'000'001});
  for (std::int64_t i = 0; std::int64_t& value : x.mutable_values<std::int64_t>()) value = i++;
  const Session session(parse("x = Placeholder() dtype=int64\ny = Neg(x)"), on_gpu());
  EXPECT_TRUE(session.run({"y"}, {{"x", x}})[0] == run_op("Neg", {x}));
}

TEST_F(Runtime, WaitsOnceInARunAndLaunchesOneGraphInAReplay) {
  if (!emulator()) GTEST_SKIP() << "it needs the emulator's counters";
  const Callable chain = Session(parse(kChain), on_gpu("none")).prepare({{"x"}, {"y"}});
  Session(parse(kChain), on_gpu()).run({"y"}, {{"x", tensor("float32<>[1]")}});  // makes a lane
  for (int run = 0; run < kRunsToReplay; ++run) {
    emulator()->launches = emulator()->graph_launches = emulator()->synchronizations = 0;
    chain({random_tensor(DType::kFloat32, {100})});
    EXPECT_EQ(emulator()->synchronizations, 1);
    EXPECT_EQ(emulator()->launches, run < 2 ? 5 : 0);
    EXPECT_EQ(emulator()->graph_launches, run < 2 ? 0 : 1);
  }
}

TEST_F(Runtime, WaitsForTheDeviceBeforeItReusesWhatAnotherLibraryHeld) {
  if (!emulator()) GTEST_SKIP() << "it needs the emulator's counters";
  const Callable chain = Session(parse(kChain), on_gpu("none")).prepare({{"x"}, {"y"}});
  const Tensor x = random_tensor(DType::kFloat32, {100});
  const auto waits_of_a_run = [&] {
    emulator()->synchronizations = 0;
    chain({x});
    return static_cast<int>(emulator()->synchronizations);
  };
  gpu().retire(gpu().to_device(x));
  EXPECT_GT(waits_of_a_run(), 1);
  EXPECT_EQ(waits_of_a_run(), 1);
}

TEST_F(Runtime, FoldsNoConstantThatTheDeviceWouldRoundDifferently) {
  Module module = parse("y = Placeholder() dtype=float32");
  Builder builder(module);
  const Expr values = builder.constant(random_tensor(DType::kFloat32, {64, 64}));
  builder.op("Tanh", {builder.op("MatMul", {values, builder.op("Erf", {values})})}).named("z");
  EXPECT_EQ(Session(module, on_gpu()).run({"z"}), Session(module, on_gpu("none")).run({"z"}));
}

TEST_F(Runtime, ReplaysForEachShape) {
  const Session session(parse(kChain + std::string(R"(
size = Size(y)
count = Cast(size) DstT=float32
z = Mul(y, count))")),
                        on_gpu("none"));
  for (const int shapes : {3, 11}) {  // fewer and more than are remembered
    for (int run = 0; run < shapes * kRunsToReplay; ++run) {
      const int size = 5 + run % shapes;
      const Tensor x = random_tensor(DType::kFloat32, {size}, run);
      EXPECT_THAT(
          session.run({"z", "size"}, {{"x", x}}),
          ElementsAre(run_op("Mul", {chain_of(x), Tensor::scalar(static_cast<float>(size))}),
                      Tensor::scalar(size)));
    }
  }
  expect_replays();
}

TEST_F(Runtime, DoesNotReplayWhatDependsOnFedAxes) {
  const Session session(
      parse(kChain + std::string("axis = Placeholder() dtype=int32\nz = Sum(y, axis)")),
      on_gpu("none"));
  const Tensor x = tensor("float32<2,2>[1,2,3,4]");
  for (int run = 0; run < 2 * kRunsToReplay; ++run) {
    const Tensor axis = Tensor::scalar(run % 2);
    EXPECT_EQ(session.run({"z"}, {{"x", x},
                                  {"axis", run < kRunsToReplay ? axis : gpu().to_device(axis)}})[0],
              tensor(run % 2 == 0 ? "float32<2>[-12,-18]" : "float32<2>[-9,-21]"));
  }
}

TEST_F(Runtime, OrdersBranchesOnSeveralStreams) {
  std::string graph = "x = Placeholder() dtype=float32\n";
  constexpr int kBranches = 6;
  for (int i = 0; i < kBranches; ++i) graph += fmt::format("n0_{} = Neg(x)\n", i);
  for (int level = 1; level <= 4; ++level) {
    for (int i = 0; i < kBranches; ++i) {
      graph += fmt::format("n{0}_{1} = {4}(n{2}_{1}, n{2}_{3})\n", level, i, level - 1,
                           (i + level) % kBranches, i % 3 == 0 ? "Sub" : "AddV2");
    }
  }
  expect_as_on_cpu(graph, {"n4_0", "n4_1", "n4_2", "n4_5", "n2_3"}, {{"x", kFloats100}});
  expect_replays();
}

TEST_F(Runtime, GoesThroughTheHostForOpsWithoutAKernel) {
  expect_as_on_cpu(kChain + std::string(R"(
called = PartitionedCall(b) f=@negate Tout=[float32]
z = AddV2(called, y)
function negate {
  p = _Arg() T=float32 index=0
  n = Neg(p)
  r = _Retval(n) index=0
})"),
                   {"z"}, {{"x", kFloats100}});
}

TEST_F(Runtime, AReadIsASnapshot) {
  expect_variables_as_on_cpu(R"(
bump = AssignAddVariableOp(v, x, ^old_v)
late = Neg(old_v, ^bump)
fresh = ReadVariableOp(v, ^bump) dtype=float32)",
                             {"late", "fresh", "old_v"});
  expect_replays();
}

TEST_F(Runtime, UpdatesAVariableThatAnotherStreamStillReads) {
  // Each further branch moves the reader to the next stream.
  std::string branches = "b0 = Neg(x)\n";
  std::vector<std::string> fetches = {"b0", "reader", "fresh"};
  for (int i = 1; i <= kStreamCount; ++i) {
    expect_variables_as_on_cpu(branches + fmt::format(R"(
reader = Neg(old_v, ^b{})
bump = AssignAddVariableOp(v, ones, ^reader)
fresh = ReadVariableOp(v, ^bump) dtype=float32)",
                                                      i - 1),
                               fetches);
    branches += fmt::format("b{} = AddV2(x, b0, ^b{})\n", i, i - 1);
    fetches.push_back(fmt::format("b{}", i));
  }
}

TEST_F(Runtime, ReplaysASwapOfVariables) {
  const std::string graph = kTwoVariables + std::string(R"(
own_v = AssignAddVariableOp(v, twos, ^init)
own_w = AssignAddVariableOp(w, twos, ^init)
set_v = AssignVariableOp(v, old_w, ^old_v)
set_w = AssignVariableOp(w, old_v, ^old_w)
scaled = Mul(old_v, x)
y = Sub(scaled, old_w, ^set_v, ^set_w))");
  // The first leaves them with the memory of constants, which a replay must not write to.
  expect_as_on_cpu(graph, {"y", "old_v", "ones"}, {{"x", kFloats100}}, {"init"});
  expect_as_on_cpu(graph, {"y", "old_v"}, {{"x", kFloats100}}, {"own_v", "own_w"});
  expect_replays();
}

TEST_F(Runtime, ReplaysWithVariablesThatShareAValue) {
  expect_variables_as_on_cpu(R"(
sum = AddV2(old_v, old_w)
next = Sub(sum, x)
set_v = AssignVariableOp(v, next)
set_w = AssignVariableOp(w, next)
bump = AssignAddVariableOp(w, ones, ^set_w)
y = Neg(sum, ^set_v, ^bump))",
                             {"y", "next"});
}

TEST_F(Runtime, ReplaysFollowWhatOtherRunsDoToAVariable) {
  const Module module = parse(kTwoVariables + std::string(R"(
set = AssignVariableOp(v, x)
once = Neg(old_v)
twice = Neg(once)
doubling = AssignAddVariableOp(v, twice))"));
  const Session session(module, on_gpu("none"));
  for (const int size : {100, 100, 7, 100, 100}) {
    const Tensor fed = gpu().to_device(tensor(fmt::format("float32<{}>[1]", size)));
    session.run({}, {{"x", fed}}, {"set"});
    for (int run = 0; run < kRunsToReplay; ++run) session.run({}, {}, {"doubling"});
    const Tensor held = session.run({"old_v"}, {}, {}, {.keeps_results_on_device = true})[0];
    session.run({}, {}, {"doubling"});
    EXPECT_EQ(session.run({"old_v"})[0], tensor(fmt::format("float32<{}>[64]", size)));
    EXPECT_EQ(held, tensor(fmt::format("float32<{}>[32]", size)));
    EXPECT_EQ(fed, tensor(fmt::format("float32<{}>[1]", size)));
  }
  expect_replays();
}

TEST_F(Runtime, SharesAVariableWithAFunctionOnTheCpu) {
  expect_variables_as_on_cpu(R"(
before = AssignAddVariableOp(v, x)
call = StatefulPartitionedCall(v, ^before) f=@twice Tout=[]
after = AssignSubVariableOp(v, twos, ^call)
y = ReadVariableOp(v, ^after) dtype=float32
function twice {
  handle = _Arg() T=resource index=0
  value = ReadVariableOp(handle) dtype=float32
  add = AssignAddVariableOp(handle, value)
})",
                             {"y"});
}

constexpr const char* kDivision = R"(
x = Placeholder() dtype=int32
divisor = Placeholder() dtype=int32
negated = Neg(x)
quotient = Div(negated, divisor)
y = Neg(quotient)
v = VariableV2() dtype=int32 shape=<2>
ones = Const() value=int32<2>[1]
init = Assign(v, ones)
count = AssignAdd(v, ones, ^y)
)";

std::map<std::string, Tensor> dividing_by(const std::string& divisor) {
  return {{"x", tensor("int32<2>[6,8]")}, {"divisor", tensor(divisor)}};
}

TEST_F(Runtime, ErrorsNameTheirNodeAlsoInReplays) {
  for (const char* passes : {"none", "default"}) {
    const Session session(parse(kDivision), on_gpu(passes));
    const auto error_for = [&](const std::string& divisor) {
      return error_of([&] { session.run({"y"}, dividing_by(divisor)); },
                      ErrorCode::kInvalidArgument);
    };
    for (int run = 0; run < kRunsToReplay; ++run) {
      EXPECT_THAT(error_for("int32<2>[1,0]"),
                  AllOf(HasSubstr("node 'quotient'"), HasSubstr("division by zero")));
      EXPECT_THAT(error_for("int32<3>[1]"), HasSubstr("node 'quotient'"));
      EXPECT_EQ(session.run({"y"}, dividing_by("int32<2>[2]"))[0], tensor("int32<2>[3,4]"));
    }
  }
  expect_replays();
}

TEST_F(Runtime, NoEffectFollowsAnError) {
  const Session session(parse(kDivision), on_gpu());
  session.run({}, {}, {"init"});
  for (int run = 0; run < kRunsToReplay; ++run) {
    session.run({}, dividing_by("int32<2>[2]"), {"count"});
    error_of([&] { session.run({}, dividing_by("int32<2>[0]"), {"count"}); });
  }
  EXPECT_EQ(session.run({"v"})[0], tensor("int32<2>[6]"));
}

TEST_F(Runtime, NamesTheNodeThatFailsAmongMoreThanItHasFlagsFor) {
  constexpr int kLast = 1030;
  for (const int failing : {3, 1024, 1025}) {
    std::string graph =
        "x = Placeholder() dtype=int32\ndivisor = Placeholder() dtype=int32\n"
        "one = Placeholder() dtype=int32\nn0 = Neg(x)\n";
    for (int i = 1; i <= kLast; ++i)
      graph += fmt::format("n{} = Div(n{}, {})\n", i, i - 1, i == failing ? "divisor" : "one");
    const Session session(parse(graph), on_gpu(failing == 3 ? "default" : "none"));
    const auto run = [&](const std::string& divisor) {
      auto feeds = dividing_by(divisor);
      feeds["one"] = tensor("int32<2>[1]");
      return session.run({fmt::format("n{}", kLast)}, feeds)[0];
    };
    EXPECT_THAT(error_of([&] { run("int32<2>[0]"); }),
                HasSubstr(fmt::format("node 'n{}'", failing)));
    for (int i = 0; i < 3; ++i) EXPECT_EQ(run("int32<2>[2]"), tensor("int32<2>[-3,-4]"));
  }
}

TEST_F(Runtime, RunningOutOfMemoryNamesTheNodeAndLeavesTheSessionWorking) {
  const Session session(parse(R"(
a = Placeholder() dtype=float32
b = Placeholder() dtype=float32
table = AddV2(a, b))"),
                        on_gpu());
  const auto table_of = [&](int size) {
    return session.run({"table"}, {{"a", tensor(fmt::format("float32<{},1>[1]", size))},
                                   {"b", tensor(fmt::format("float32<{}>[2]", size))}})[0];
  };
  EXPECT_THAT(error_of([&] { table_of(500'000); }, ErrorCode::kResourceExhausted),  // 1 TB
              AllOf(HasSubstr("node 'table'"), HasSubstr("out of memory")));
  EXPECT_EQ(table_of(2), tensor("float32<2,2>[3]"));
}

TEST_F(Runtime, GoesOnWithoutAGraphThatDoesNotFitAndFreesAllItsMemory) {
  if (!emulator()) GTEST_SKIP() << "it needs the emulator's limit";
  const Tensor x = random_tensor(DType::kFloat32, {1000});
  Session(parse(kChain), on_gpu("none")).run({"y"}, {{"x", x}});  // its lane stays
  const std::size_t before = emulator()->allocated_bytes;
  const std::size_t usual = emulator()->memory_limit;
  // Room for the plain run only, and then for all.
  for (const std::size_t limit : {before + 3 * x.byte_size(), usual}) {
    emulator()->memory_limit = limit;
    const Session session(parse(kChain), on_gpu("none"));
    for (int run = 0; run < kRunsToReplay; ++run)
      EXPECT_EQ(session.run({"y"}, {{"x", x}})[0], chain_of(x));
  }
  EXPECT_EQ(emulator()->allocated_bytes, before);
}

TEST_F(Runtime, ServesManyClientThreads) {
  const Session counter(parse(kTwoVariables + std::string("bump = AssignAddVariableOp(v, ones)")),
                        on_gpu());
  const Session chain(parse(kChain), on_gpu("none"));
  counter.run({}, {}, {"init"});
  {
    std::vector<std::jthread> clients(8);
    for (int index = 0; std::jthread & client : clients) {
      client = std::jthread([&, size = 10 + index++ % 3] {
        for (unsigned run = 0; run < 25; ++run) {
          const Tensor x = random_tensor(DType::kFloat32, {size}, run);
          counter.run({"old_v"}, {}, {"bump"});
          EXPECT_EQ(chain.run({"y"}, {{"x", gpu().to_device(x)}}, {},
                              {.keeps_results_on_device = true})[0],
                    chain_of(x));
        }
      });
    }
  }
  EXPECT_EQ(counter.run({"old_v"})[0], tensor("float32<100>[201]"));
}

}  // namespace
}  // namespace headrace

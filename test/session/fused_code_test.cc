#include <random>

#include <headrace/builder.h>
#include <headrace/ops.h>

#include "core/block_pool.h"
#include "core/dispatch.h"
#include "ops/cpu/fusion/code_cache.h"
#include "ops/elementwise/formula.h"
#include "test/passes/rewrites.h"
#include "workbench/inputs/seeded_inputs.h"

namespace headrace {
namespace {

using cpu::CompilePolicy;

constexpr std::array kFusedDTypes = {
    DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kBFloat16,  DType::kInt8,
    DType::kInt16,   DType::kInt32,   DType::kInt64,   DType::kUInt8,     DType::kUInt16,
    DType::kUInt32,  DType::kUInt64,  DType::kBool,    DType::kComplex64, DType::kComplex128};

class FusedCode : public testing::TestWithParam<CompilePolicy> {
 protected:
  void SetUp() override {
    if (GetParam() == CompilePolicy::kAlways && !cpu::can_compile())
      GTEST_SKIP() << "built without LLVM";
    cpu::set_compile_policy(GetParam());
  }
  void TearDown() override { cpu::set_compile_policy(CompilePolicy::kWhenItPays); }

  /// Compares every sink of a graph, fused and not, on each kind of seeded value.
  static void expect_same_bits(const Module& module, const std::vector<std::string>& fetches) {
    const Session plain(module, {.passes = "none"});
    const Session fused(module, {.passes = "elementwise_fusion"});
    std::mt19937 engine(1);
    for (const auto values :
         {workbench::Values::kOrdinary, workbench::Values::kSpecial, workbench::Values::kHuge}) {
      NamedTensors feeds;
      for (const Node* node : module.graph.nodes()) {
        if (node->op == "Placeholder")
          feeds[node->name] = seeded_tensor(node->outputs[0].dtype, {1001}, values, engine);
      }
      const std::vector<Tensor> wanted = plain.run(fetches, feeds);
      const std::vector<Tensor> got = fused.run(fetches, feeds);
      for (std::size_t i = 0; i < got.size(); ++i)
        EXPECT_TRUE(is_exactly(got[i], wanted[i])) << fetches[i];
    }
  }
};

TEST_P(FusedCode, EveryOpOnEveryDTypeGivesTheBitsOfItsOwnKernel) {
  for (const DType dtype : kFusedDTypes) {
    SCOPED_TRACE(to_string(dtype));
    Module module(op_registry());
    Builder builder(module);
    // The cast joins all the ops into one region.
    const Expr x = builder.op("Cast", {builder.placeholder("x", dtype)}, {{"DstT", dtype}});
    const Expr y = builder.placeholder("y", dtype);
    const Expr mask = builder.placeholder("mask", DType::kBool);
    std::vector<std::string> fetches;
    for (const std::string& op : op_registry().names()) {
      if (!find_formula(op, widened(dtype))) continue;
      std::vector<Expr> inputs = {x, y, x};
      if (op == "SelectV2") inputs[0] = mask;
      if (find_elementwise_op(op)->rule != IntegerRule::kAny && contains(kInts, dtype)) {
        inputs[1] = builder.op("Maximum", {y, builder.constant(cast(Tensor::scalar(1), dtype))});
      }
      inputs.erase(inputs.begin() + std::ssize(op_registry().find(op).inputs), inputs.end());
      fetches.push_back(builder.op(op, inputs).name());
    }
    expect_same_bits(module, fetches);
  }
}

TEST_P(FusedCode, EveryCastGivesTheBitsOfItsOwnKernel) {
  for (const DType from : kFusedDTypes) {
    SCOPED_TRACE(to_string(from));
    Module module(op_registry());
    Builder builder(module);
    const Expr x = builder.op("Cast", {builder.placeholder("x", from)}, {{"DstT", from}});
    std::vector<std::string> fetches;
    for (const DType to : kFusedDTypes) {
      if (contains(kComplexes, to) && !contains(kComplexes, from))
        continue;  // would keep it on tiles
      fetches.push_back(builder.op("Cast", {x}, {{"DstT", to}}).named(to_string(to)).name());
    }
    expect_same_bits(module, fetches);
  }
}

TEST_P(FusedCode, HalfPrecisionRoundsAtEachOp) {
  for (const auto& [dtype, large] :
       {std::pair<std::string, std::string>{"float16", "2048"}, {"bfloat16", "256"}}) {
    const std::string text =
        graph_of("x: " + dtype + "; one = " + dtype + "<>[1]; a = AddV2(x, one); y = Sub(a, x)");
    EXPECT_EQ(y_after("default", text, {{"x", tensor(dtype + "<200>[" + large + "]")}}),
              tensor(dtype + "<200>[0]"));
  }
}

TEST_P(FusedCode, NoIntermediateIsAllocatedInFull) {
  const Tensor x = random_tensor(DType::kFloat32, {1000, 1000});
  const std::string head =
      "x: float32; rows = int32<>[1]; columns = int32<>[0]; both = int32<2>[0,1]; "
      "a = Exp(x); b = Tanh(x); c = Mul(a, b); ";
  for (const char* tail :
       {"y = Sub(c, a)", "y = Sum(c, rows)", "y = Mean(c, columns)", "y = Max(c, both)",
        "s = Softmax(c); y = Mul(s, a)", "t = Sum(c, both); y = Div(c, t)"}) {
    const Callable run = Session(parse(graph_of(head + tail))).prepare({{"x"}, {"y"}});
    const PeakMemoryMeter meter;
    const std::size_t output_bytes = run({x})[0].byte_size();
    // The pool rounds sizes up.
    EXPECT_LT(meter.peak_bytes(), output_bytes + x.byte_size() / 2) << tail;
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, FusedCode,
                         testing::Values(CompilePolicy::kNever, CompilePolicy::kAlways),
                         [](const auto& info) { return info.index == 0 ? "Tiles" : "Compiled"; });

TEST(CodeCache, RepeatedLayersAndNewBatchSizesCompileNothing) {
  if (!cpu::can_compile()) GTEST_SKIP() << "built without LLVM";
  Module module(op_registry());
  Builder builder(module);
  Expr x = builder.placeholder("x", DType::kFloat32, {kUnknownDim, 100});
  for (int layer = 1; layer <= 3; ++layer) {
    const Expr weights = builder.constant(random_tensor(DType::kFloat32, {100, 100}, layer));
    const Expr bias = builder.constant(random_tensor(DType::kFloat32, {100}, layer));
    x = builder.op("Softsign", {(builder.op("MatMul", {x, weights}) + bias) * (layer + 1)});
  }
  cpu::set_compile_policy(CompilePolicy::kAlways);
  const int before = cpu::compiled_loop_count();
  for (const std::int64_t batch : {8, 1, 333}) {
    Session(module).run({x.name()}, {{"x", random_tensor(DType::kFloat32, {batch, 100})}});
    EXPECT_EQ(cpu::compiled_loop_count(), before + 1);
  }
  cpu::set_compile_policy(CompilePolicy::kWhenItPays);
}

TEST(CodeCache, ARegionIsCompiledOnlyOnceThatPays) {
  if (!cpu::can_compile()) GTEST_SKIP() << "built without LLVM";
  const Callable run =
      Session(parse(graph_of("x: float32; a = Ceil(x); b = Sub(a, x); y = Softsign(b)")))
          .prepare({{"x"}, {"y"}});
  const std::vector feeds = {random_tensor(DType::kFloat32, {100'000})};
  const int before = cpu::compiled_loop_count();
  const Tensor on_tiles = run(feeds)[0];
  EXPECT_EQ(cpu::compiled_loop_count(), before);
  for (int i = 0; i < 1000; ++i) run(feeds);
  EXPECT_EQ(cpu::compiled_loop_count(), before + 1);
  EXPECT_EQ(run(feeds)[0], on_tiles);
}

}  // namespace
}  // namespace headrace

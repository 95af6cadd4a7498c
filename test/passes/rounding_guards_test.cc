#include <fmt/ranges.h>

#include "ops/cpu/fusion/code_cache.h"
#include "ops/cpu/fusion/fused_loop.h"
#include "test/passes/rewrites.h"

// Programs that magnify a rounding, or show a NaN's bits. No pass may change their results.
namespace headrace {
namespace {

void expect_fast_as_none(const std::string& statements, const std::string& x) {
  const std::string text = graph_of(statements);
  const NamedTensors feeds = {{"x", tensor(x)}};
  EXPECT_TRUE(is_exactly(y_after("fast", text, feeds), y_after("none", text, feeds))) << statements;
}

std::string every_byte(const std::string& shape, int copies) {
  std::vector<int> values(std::size_t{256} * copies);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<int>(i) / copies;
  return fmt::format("float32<{}>[{}]", shape, fmt::join(values, ","));
}

TEST(RoundingGuards, KeepAStepWhereItIs) {
  const std::string blur =
      "x: float32<256,3,3,1>; w = float32<3,3,1,1>[1]; nine = float32<>[9]; "
      "sum = Conv2D(x, w) strides=[1,1,1,1] padding=\"VALID\"; mean = RealDiv(sum, nine); ";
  for (const char* rest :
       {"y = Cast(mean) DstT=uint8", "i = int32<2>[9,77]; g = Gather(mean, i); y = Floor(g)",
        "p = MaxPool(mean) ksize=[1,1,1,1] strides=[1,1,1,1] padding=\"VALID\"; y = Floor(p)"})
    expect_fast_as_none(blur + rest, every_byte("256,3,3,1", 9));
}

TEST(RoundingGuards, SeeThroughAProductWithPlainWeights) {
  const std::string selected = "x: float32<1,1>; w = float32<1,1>[1]; ";
  expect_fast_as_none(
      selected + "c = float32<>[41]; q = RealDiv(x, c); p = MatMul(q, w); y = Floor(p)",
      "float32<1,1>[41]");
  expect_fast_as_none(selected +
                          "c = float32<>[0.010000001]; s = Mul(x, x); d = Sub(c, s); "
                          "p = MatMul(d, w); y = Sqrt(p)",
                      "float32<1,1>[0.1]");
}

TEST(RoundingGuards, SubtractALargeOffsetBeforeScaling) {
  expect_fast_as_none(
      "x: float32<1>; t = float32<>[1.7e9]; k = float32<>[0.001]; h = float32<>[0.5]; "
      "d = Sub(x, t); s = Mul(d, k); y = AddV2(s, h)",
      "float32<1>[1.7e9]");
  expect_fast_as_none(
      "x: float32<1,1,1,1>; g = float32<1>[1]; b = float32<1>[0]; m = float32<1>[1e6]; "
      "v = float32<1>[1e-4]; n = FusedBatchNormV3(x, g, b, m, v) is_training=false; y = Neg(n)",
      "float32<1,1,1,1>[1e6]");
}

TEST(RoundingGuards, SeeAStepAcrossFunctions) {
  const std::string functions = R"(
    function divide {
      a = _Arg() T=float32 index=0
      c = Const() value=float32<>[41]
      q = RealDiv(a, c)
      r = _Retval(q) index=0
    }
    function floor {
      a = _Arg() T=float32 index=0
      f = Floor(a)
      r = _Retval(f) index=0
    })";
  for (const char* statements :
       {"q = StatelessIf(x, x) then_branch=@divide else_branch=@divide Tout=[float32]; y = "
        "Floor(q)",
        "c = float32<>[41]; q = RealDiv(x, c); "
        "y = PartitionedCall(q) f=@floor Tout=[float32] _noinline=true",
        "c = float32<>[41]; q = RealDiv(x, c); v = VarHandleOp() dtype=float32; "
        "set = AssignVariableOp(v, q); r = ReadVariableOp(v, ^set) dtype=float32; y = Floor(r)"}) {
    const std::string text = graph_of(std::string("x: float32<>; ") + statements) + functions;
    EXPECT_EQ(y_after("fast", text, {{"x", Tensor::scalar(41.0F)}}), Tensor::scalar(1.0F))
        << statements;
  }
}

TEST(RoundingGuards, KeepAnEpsilonApartFromABias) {
  const std::string layer =
      "x: float32<1,1>; w = float32<1,2>[1]; b = float32<2>[1]; h = MatMul(x, w); s = BiasAdd(h, "
      "b); ";
  for (const char* rest :
       {"e = float32<>[1e-8]; t = AddV2(s, e); y = Log(t)", "e = float32<>[1e-8]; y = AddV2(s, e)",
        "e = float32<2>[1e-8,2e-8]; y = AddV2(e, s)"})
    expect_fast_as_none(layer + rest, "float32<1,1>[-1]");
}

TEST(RoundingGuards, KeepWeightsInTheirRange) {
  const auto scaled = [](const char* dtype, const char* weights, const char* factor) {
    return fmt::format(
        "x: {0}<1,2>; w = {0}<2,1>[{1}]; c = {0}<>[{2}]; h = MatMul(x, w); y = Mul(h, c)", dtype,
        weights, factor);
  };
  expect_fast_as_none(scaled("float16", "0.001", "2e-5"), "float16<1,2>[32000]");
  expect_fast_as_none(scaled("float32", "1e-30", "1e-20"), "float32<1,2>[1e30]");
  expect_fast_as_none(scaled("float32", "1,-1", "1e10"), "float32<1,2>[1e30]");
}

TEST(RoundingGuards, LeaveNoResidueOfTermsThatCancel) {
  const std::string terms =
      "x: float32<2>; axis = int32<>[0]; c = float32<>[0.3]; top = Max(x, axis); a = Mul(x, c); ";
  for (const char* rest :
       {"b = Mul(top, c); d = Sub(a, b); e = Exp(d); s = Sum(e, axis); y = RealDiv(e, s)",
        "b = Mul(top, c); y = Sub(a, b)",
        "n = float32<>[-0.3]; b = Mul(top, n); d = AddV2(a, b); y = Exp(d)"}) {
    for (const char* x : {"float32<2>[3.1234567e10,1e10]", "float32<2>[3.1234577e10,1e10]"})
      expect_fast_as_none(terms + rest, x);
  }
  const std::string variance =
      "x: float32<1>; axis = int32<>[0]; a = Mul(x, x); b = Square(x); d = Sub(a, b); ";
  for (const char* rest : {"y = Sqrt(d)", "m = Mean(d, axis); y = Sqrt(m)"}) {
    for (const char* x : {"float32<1>[0.1]", "float32<1>[0.3]"})
      expect_fast_as_none(variance + rest, x);
  }
  expect_fast_as_none("x: float32; c = float32<>[41]; q = RealDiv(x, c); y = Acos(q)",
                      "float32<>[41]");
}

TEST(RoundingGuards, KeepPowAtTheEndsOfItsDomain) {
  for (const char* power : {"0.5", "-0.5"}) {
    expect_fast_as_none(fmt::format("x: float32; c = float32<>[{}]; y = Pow(x, c)", power),
                        "float32<6>[-inf,-0.0,0,inf,-1,4]");
  }
}

TEST(RoundingGuards, LetTheLayersBeforeAClassifierBeFolded) {
  const std::string text = graph_of(
      "x: float32<?,2>; w = float32<2,2>[1,2,3,4]; c = float32<>[3]; axis = int32<>[1]; "
      "trained = float32<2,2>[0.31,-0.77,0.13,0.59]; h = MatMul(x, w); s = Mul(h, c); "
      "logits = MatMul(s, trained); y = ArgMax(logits, axis)");
  EXPECT_THAT(formula_after("batch_norm_folding", text), HasSubstr("[3,6,9,12]"));
}

TEST(NanBits, AreThoseOfTheUnoptimizedGraph) {
  cpu::set_compile_policy(cpu::CompilePolicy::kAlways);
  for (const char* work : {"n = Neg(x); s = Sigmoid(n); p = Mul(x, s)", "n = Neg(x); p = Sub(x, n)",
                           "n = Neg(x); m = Neg(x); p = Mul(n, m)"}) {
    for (const char* reader : {"y = AsString(p)", "y = Bitcast(p) type=int32"}) {
      const std::string text = graph_of(fmt::format("x: float32<200>; {}; {}", work, reader));
      const NamedTensors feeds = {{"x", tensor("float32<200>[nan]")}};
      for (const char* passes : {"default", "fast"})
        EXPECT_EQ(y_after(passes, text, feeds), y_after("none", text, feeds)) << text;
    }
  }
  cpu::set_compile_policy(cpu::CompilePolicy::kWhenItPays);
}

}  // namespace
}  // namespace headrace

#include <fmt/ranges.h>

#include "ops/fusion/fused_op.h"
#include "test/passes/rewrites.h"

namespace headrace {
namespace {

/// The graph's ops in order, a fused node's in braces; without inputs, constants and names.
std::string ops_of(const Module& module, const Graph& graph) {
  std::vector<std::string> ops;
  for (const Node* node : graph.nodes()) {
    if (node->has(kBoundary) || node->op == "Const" || node->op == "Identity") continue;
    ops.push_back(
        node->op != kFusedOp
            ? node->op
            : "{" + ops_of(module, module.function(node->attr<FunctionRef>("f").name).body) + "}");
  }
  return fmt::format("{}", fmt::join(ops, " "));
}

/// Also checks that the results stay the same, and that they do so after an export.
std::string fused(const std::string& passes, const std::string& statements,
                  const std::vector<std::string>& fetches = {"y"}) {
  const std::string text = graph_of(statements);
  const Module module = optimize(parse(text), {.fetches = fetches}, passes);
  const std::string exported = serialize_module(module, GraphFormat::kGraphDef);
  EXPECT_THAT(exported, Not(HasSubstr(kFusedOp)));
  const auto run = [&](const Module& graph) {
    return Session(graph, {.passes = "none"}).run(fetches, feeds_for(text));
  };
  const std::vector<Tensor> wanted = run(parse(text));
  for (const Module& form : {module, parse_module(exported, GraphFormat::kGraphDef)}) {
    const std::vector<Tensor> got = run(form);
    for (std::size_t i = 0; i < got.size(); ++i) EXPECT_TRUE(is_exactly(got[i], wanted[i]));
  }
  return ops_of(module, module.graph);
}

TEST(ElementwiseFusion, WritesARegionAsAFunction) {
  EXPECT_EQ(after("elementwise_fusion",
                  graph_of("x: float32<?>; two = float32<>[2]; a = Mul(x, two); y = Floor(a)")),
            R"(
x = Placeholder() dtype=float32 shape=<?>
y = _Fused(x) Tout=[float32] f=@fused output_shapes=[<?>]

function fused {
  in = _Arg() T=float32 index=0 shape=<?>
  two = Const() value=float32<>[2]
  a = Mul(in, two)
  y = Floor(a)
  out = _Retval(y) _fused=true index=0
}
)");
}

TEST(ElementwiseFusion, TakesBroadcastsCastsSelectsAndSlices) {
  EXPECT_EQ(
      fused("elementwise_fusion",
            "x: float32<?,8>; b: float32<4>; axis = int32<>[1]; s = Split(axis, x) num_split=2; "
            "a = BiasAdd(s:0, b); c = Less(a, s:1); n = Cast(a) DstT=int32; m = Neg(n); "
            "y = SelectV2(c, n, m)"),
      "{Split BiasAdd Less Cast Neg SelectV2}");
}

TEST(ElementwiseFusion, KeepsFetchedValuesOfAnyShape) {
  EXPECT_EQ(fused("elementwise_fusion",
                  "x: float32<5,3>; b: float32<3>; e = Exp(b); a = Mul(x, e); y = Tanh(a)",
                  {"y", "a", "e"}),
            "{Exp Mul Tanh}");
}

TEST(ElementwiseFusion, TakesValuesThatOnlyLendTheirShape) {
  EXPECT_EQ(fused("elementwise_fusion",
                  "x: float16<?,70>; b: float16<70>; n = Neg(x); z = ZerosLike(n); "
                  "o = OnesLike(b); y = Sub(z, o)",
                  {"y", "z"}),
            "{Neg ZerosLike OnesLike Sub}");
  const std::string text = graph_of("x: int32; q = Div(x, x); y = ZerosLike(q)");
  EXPECT_THAT(
      error_of([&] { y_after("elementwise_fusion", text, {{"x", tensor("int32<2>[0]")}}); }),
      HasSubstr("division by zero"));
}

TEST(ElementwiseFusion, MakesNoCycle) {
  const std::string graph =
      "x: float32<3,3>; n = Neg(x); a = Exp(n); m = MatMul(a, a); s = AddV2(a, m); y = Abs(s)";
  EXPECT_EQ(fused("elementwise_fusion", graph), "{Neg Exp} MatMul {AddV2 Abs}");
  EXPECT_THAT(reasons("elementwise_fusion", graph_of(graph)),
              HasSubstr("its input 'a' stays apart"));
}

TEST(ElementwiseFusion, JoinsAnEarlyProducerToALateConsumer) {
  EXPECT_EQ(
      fused("elementwise_fusion", "x: float32<3,3>; a = Exp(x); m = MatMul(x, x); y = AddV2(a, m)"),
      "MatMul {Exp AddV2}");
}

TEST(ElementwiseFusion, KeepsWaitsInBothDirections) {
  EXPECT_THAT(
      after("elementwise_fusion", graph_of("x: float32; first = NoOp(); two = Const(^first) "
                                           "value=float32<>[2]; a = Mul(x, two); "
                                           "b = Neg(a); then = NoOp(^a); y = Identity(b, ^then)")),
      AllOf(HasSubstr("b/joined = _Fused(x, ^first)"), HasSubstr("then = NoOp(^b/joined)")));
}

TEST(ElementwiseFusion, CutsARegionThatIsTooLarge) {
  EXPECT_EQ(fused("elementwise_fusion:max_nodes=2",
                  "x: float32; a = Neg(x); b = Exp(a); c = Neg(b); y = Exp(c)"),
            "{Neg Exp} {Neg Exp}");
}

TEST(ElementwiseFusion, LeavesStringsAlone) {
  EXPECT_THAT(reasons("elementwise_fusion", graph_of("x: string; a = Add(x, x); y = Add(a, x)")),
              HasSubstr("does not take its dtype"));
}

TEST(ElementwiseFusion, AnErrorReadsAsItDoesUnfused) {
  const std::string text =
      graph_of("x: int32; d: int32; a = Neg(x); q = FloorDiv(a, d); y = Neg(q)");
  const auto error = [&](const std::string& divisor) {
    return error_of([&] {
      y_after("default", text, {{"x", tensor("int32<100>[1]")}, {"d", tensor(divisor)}});
    });
  };
  EXPECT_EQ(error("int32<100>[0]"), "node 'q' (FloorDiv): integer division by zero");
  EXPECT_EQ(error("int32<2>[1]"), "node 'q' (FloorDiv): shapes [100] and [2] do not broadcast");
}

constexpr const char* kLayerNorm =
    "x: float32<?,70>; last = int32<>[-1]; m = Mean(x, last) keep_dims=true; d = Sub(x, m); s = "
    "Square(d); "
    "v = Mean(s, last) keep_dims=true; r = Rsqrt(v); y = Mul(d, r)";

TEST(ReductionFusion, TakesAWholeRowWiseRegionBeforeOrAfterElementwiseFusion) {
  for (const char* passes : {"reduction_fusion", "elementwise_fusion,reduction_fusion", "default"})
    EXPECT_EQ(fused(passes, kLayerNorm), "{Mean Sub Square Mean Rsqrt Mul}") << passes;
}

TEST(ReductionFusion, EndsARegionAtAReductionOverColumns) {
  EXPECT_EQ(
      fused("reduction_fusion",
            "x: float32<9,70>; first = int32<>[0]; a = Abs(x); m = Max(a, first); y = Div(x, m)"),
      "{Abs Max} Div");
}

TEST(ReductionFusion, TakesSoftmaxWithItsProducers) {
  EXPECT_EQ(
      fused("default",
            "x: float16<2,3,5000>; mask: float16<2,1,5000>; a = AddV2(x, mask); y = Softmax(a)"),
      "{AddV2 Softmax}");
}

TEST(ReductionFusion, NeedsConstantAxes) {
  EXPECT_THAT(reasons("reduction_fusion",
                      graph_of("x: float32; axes: int32; a = Abs(x); y = Sum(a, axes)")),
              HasSubstr("its axes are not constant"));
}

TEST(EpilogueFusion, TakesABiasAndAnActivation) {
  const std::string tail = "; a = BiasAdd(p, b); y = Relu(a)";
  for (const char* passes : {"epilogue_fusion", "elementwise_fusion,epilogue_fusion", "default"}) {
    EXPECT_EQ(
        fused(passes,
              "x: float32<300,7>; w: float32<7,270>; b: float32<270>; p = MatMul(x, w)" + tail),
        "{MatMul BiasAdd Relu}");
    EXPECT_EQ(fused(passes,
                    "x: float32<2,9,9,4>; w: float32<3,3,2,6>; b: float32<6>; "
                    "p = Conv2D(x, w) strides=[1,1,1,1] padding=\"SAME\"" +
                        tail),
              "{Conv2D BiasAdd Relu}");
  }
}

TEST(EpilogueFusion, BroadcastsAnyAddendAsTheUnfusedOpDoes) {
  for (const std::string shape : {"<1,4>", "<4,1>", "<4,4>", "<>", "<2,4,4>"}) {
    EXPECT_EQ(fused("default",
                    "x: float32<4,4>; c: float32" + shape + "; p = MatMul(x, x); y = AddV2(p, c)"),
              "{MatMul AddV2}");
  }
}

TEST(EpilogueFusion, SaysWhyItDeclines) {
  const std::string product = "x: float32<3,3>; p = MatMul(x, x); ";
  EXPECT_THAT(reasons("epilogue_fusion", graph_of(product + "y = Relu(p)"), {"y", "p"}),
              HasSubstr("also needed outside"));
  EXPECT_THAT(reasons("epilogue_fusion", graph_of(product + "y = IsNan(p)")),
              HasSubstr("another dtype"));
}

}  // namespace
}  // namespace headrace

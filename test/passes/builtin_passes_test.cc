#include <fmt/core.h>

#include "test/passes/rewrites.h"

namespace headrace {
namespace {

TEST(ConstantFolding, FoldsChainsAndKeepsControlInputs) {
  EXPECT_EQ(after("constant_folding", R"(
first = NoOp()
a = Const(^first) value=int32<2>[1,2]
b = Square(a)
c = AddV2(a, b))"),
            R"(
first = NoOp()
c = Const(^first) value=int32<2>[2,6]
)");
}

TEST(ConstantFolding, FoldsShapesThatBecomeKnownButStillRunsTheirProducer) {
  EXPECT_EQ(after("constant_folding", R"(
x = Placeholder() dtype=float32
half = Const() value=int32<2>[1,2]
dims = AddV2(half, half)
y = Reshape(x, dims)
size = Size(y))"),
            R"(
x = Placeholder() dtype=float32
dims = Const() value=int32<2>[2,4]
y = Reshape(x, dims)
size = Const(^y) value=int32<>[8]
)");
}

TEST(ConstantFolding, LeavesLargeResultsAndFailures) {
  const std::string fill =
      "n = Const() value=int32<1>[300000]\none = Const() value=float32<>[1]\ny = Fill(n, one)";
  EXPECT_THAT(after("constant_folding", fill), HasSubstr("Fill"));
  EXPECT_THAT(after("constant_folding:max_bytes=2000000", fill), Not(HasSubstr("Fill")));
  EXPECT_THAT(after("constant_folding", "zero = Const() value=int32<>[0]\ny = Div(zero, zero)"),
              HasSubstr("Div"));
}

TEST(Cse, MergesOnlyWhatIsTheSame) {
  EXPECT_EQ(after("cse", R"(
x = Placeholder() dtype=float32
y = Placeholder() dtype=float32
a = Neg(x)
b = Neg(x) _hint=1
c = Neg(y)
d = Neg(x, ^c)
sum = AddN(a, b, c, d))"),
            R"(
x = Placeholder() dtype=float32
y = Placeholder() dtype=float32
a = Neg(x)
c = Neg(y)
d = Neg(x, ^c)
sum = AddN(a, a, c, d)
)");
}

TEST(Cse, KeepsTheNamesOfFetchedNodes) {
  EXPECT_THAT(after("cse", "x = Placeholder() dtype=float32\na = Neg(x)\nb = Neg(x)"),
              HasSubstr("a = Neg(x)\nb = Identity(a)"));
}

TEST(IdentityElimination, KeepsTheOrderThatAnIdentityImposed) {
  EXPECT_THAT(after("identity_elimination", R"(
x = Placeholder() dtype=float32
v = VarHandleOp() dtype=float32
write = AssignVariableOp(v, x)
gate = Identity(x, ^write)
read = ReadVariableOp(v, ^gate) dtype=float32)"),
              HasSubstr("read = ReadVariableOp(v, ^write, ^x)"));
}

TEST(IdentityElimination, StaysAwayFromUnknownOps) {
  const std::string text =
      "p = Placeholder() dtype=bool\ns = Switch(p, p)\ntaken = Identity(s:1) T=bool\nc = "
      "Const(^taken) value=int32<>[1]";
  EXPECT_THAT(after("default", text), HasSubstr("c = Const(^taken)"));
}

TEST(Passes, WorkInsideFunctionsAndKeepTheirEffects) {
  EXPECT_THAT(after("default", R"(
it = OneShotIterator() dataset_factory=@f
function f {
  x = _Arg() T=int32 index=0
  v = _Arg() T=resource index=1
  one = Const() value=int32<>[1]
  two = AddV2(one, one)
  a = Mul(x, two)
  b = Mul(x, two)
  unused = Neg(a)
  count = AssignAddVariableOp(v, b)
  same = Identity(a)
  y = _Retval(same) index=0
})"),
              HasSubstr(R"(
  two = Const() value=int32<>[2]
  a = Mul(x, two)
  count = AssignAddVariableOp(v, a)
  y = _Retval(a) index=0
})"));
}

/// Inputs on which other optimizers have changed the answer.
struct Pitfall {
  const char* text;  // computes y from x
  const char* x;
  const char* y;
};

TEST(Passes, LeaveKnownPitfallsAlone) {
  for (const auto& [text, x, y] : std::vector<Pitfall>{
           {"a = Const() value=float32<>[1]\nb = Const() value=float32<>[1e-10]\nc = Sub(a, x)\nd "
            "= AddV2(c, b)\ny = Log(d)",
            "float32<>[1]", "float32<>[-23.02585]"},
           {"a = Const() value=float32<>[41]\nb = RealDiv(x, a)\ny = Floor(b)", "float32<>[41]",
            "float32<>[1]"},
           {"a = Floor(x)\nb = Const() value=int32<>[0]\ny = ArgMax(a, b)",
            "float32<3>[2.1,2.9,0.5]", "int64<>[0]"},
           {"a = Const() value=float32<>[1]\nb = Less(x, a)\ny = LogicalNot(b)", "float32<>[nan]",
            "bool<>[true]"},
           {"a = Const() value=float32<2>[1,2]\nb = BiasAdd(x, a)\nc = Const() "
            "value=float32<1>[10]\nd = AddV2(c, b)\n"
            "e = Const() value=float32<1>[100]\ny = AddV2(e, d)",
            "float32<1,2>[1,2]", "float32<1,2>[112,114]"},
           {"a = Const() value=float32<>[0]\ny = AddV2(x, a)", "float32<>[-0]", "float32<>[0]"},
           {"a = Const() value=float32<>[0]\ny = Mul(x, a)", "float32<3>[inf,nan,3]",
            "float32<3>[nan,nan,0]"},
           {"a = Const() value=float32<2,3>[1]\ny = Mul(x, a)", "float32<>[5]", "float32<2,3>[5]"},
           {"a = Cast(x) DstT=int32\ny = Cast(a) DstT=float32", "float32<2>[2.7,-2.7]",
            "float32<2>[2,-2]"},
           {"a = Const() value=float32<>[0]\nb = Const() value=float32<>[-0]\nc = RealDiv(x, a)\nd "
            "= RealDiv(x, b)\ny = Pack(c, d)",
            "float32<>[1]", "float32<2>[inf,-inf]"},
           {"a = MatMul(x, x)\nb = Const() value=float32<1,2>[10,20]\ny = AddV2(a, b)",
            "float32<2,2>[1,2,3,4]", "float32<2,2>[17,30,25,42]"}}) {
    for (const char* passes : {"none", "default"}) {
      const Session session(parse(std::string("x = Placeholder() dtype=float32\n") + text),
                            {.passes = passes});
      EXPECT_TRUE(is_exactly(session.run({"y"}, {{"x", tensor(x)}})[0], tensor(y)))
          << passes << "\n"
          << text;
    }
  }
}

TEST(Passes, DoNotReachAcrossAFeedOrAFetch) {
  for (const char* passes : {"none", "default"}) {
    const Session session(
        parse("c = Const() value=int32<>[2]\ninner = Square(c)\nouter = Neg(inner)"),
        {.passes = passes});
    EXPECT_THAT(session.run({"outer", "inner"}),
                ElementsAre(Tensor::scalar(-4), Tensor::scalar(4)));
    EXPECT_THAT(session.run({"outer"}, {{"c", tensor("int32<2>[3,4]")}}),
                ElementsAre(tensor("int32<2>[-9,-16]")));
  }
}

TEST(Passes, NeitherMergeNorFoldStatefulOps) {
  const Session session(parse(R"(
v = VariableV2() dtype=int32
one = Const() value=int32<>[1]
init = Assign(v, one)
a = AssignAdd(v, one)
b = AssignAdd(v, one))"));
  session.run({}, {}, {"init"});
  session.run({}, {}, {"a", "b"});
  session.run({}, {}, {"a", "b"});
  EXPECT_EQ(session.run({"v"})[0], Tensor::scalar(5));
}

TEST(IdentityElimination, DoesNotPileUpWaitsAlongAChain) {
  std::string text = "y0 = Placeholder() dtype=int32\n";
  for (int i = 1; i <= 100; ++i) {
    text += fmt::format("a{0} = NoOp()\ny{0} = Identity(y{1}, ^a{0})\n", i, i - 1);
  }
  const Graph graph = optimize(parse(text), {}, "identity_elimination").graph;
  for (const Node* node : graph.nodes()) EXPECT_LT(graph.control_inputs(*node).size(), 10);
  EXPECT_THAT(graph.reachable_from(std::array{&graph.node("y100")}), testing::Each(true));
}

}  // namespace
}  // namespace headrace

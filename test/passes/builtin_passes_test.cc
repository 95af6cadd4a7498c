#include <fmt/format.h>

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

#include <headrace/symbolic_shapes.h>

#include "test/passes/rewrites.h"

namespace headrace {
namespace {

/// Three rounds on `h`, of which `step` makes `next`. The functions declare only ranks.
std::string loop_of(const std::string& shape, const std::string& step) {
  return "x = Placeholder() dtype=float32 shape=<" + shape + R"(>
zero = Const() value=int32<>[0]
loop = While(zero, x, x) cond=@more body=@round output_shapes=[<>,<?,?>,<?,?>]
y = Identity(loop:1)
function more {
  i = _Arg() T=int32 index=0 shape=<>
  h = _Arg() T=float32 index=1 shape=<?,?>
  x = _Arg() T=float32 index=2 shape=<?,?>
  three = Const() value=int32<>[3]
  less = Less(i, three)
  result = _Retval(less) index=0
}
function round {
  i = _Arg() T=int32 index=0 shape=<>
  h = _Arg() T=float32 index=1 shape=<?,?>
  x = _Arg() T=float32 index=2 shape=<?,?>
  zero = Const() value=int32<>[0]
  one = Const() value=int32<>[1]
  later = AddV2(i, one)
  )" + step +
         R"(
  r0 = _Retval(later) index=0
  r1 = _Retval(next) index=1
  r2 = _Retval(x) index=2
}
)";
}

const std::string kBranches = R"(
x = Placeholder() dtype=float32 shape=<?,5>
c = Placeholder() dtype=bool shape=<>
y = If(c, x) then_branch=@same else_branch=@wider Tout=[float32] output_shapes=[<?,?>]
z = PartitionedCall(x) f=@wider Tout=[float32]
function same {
  x = _Arg() T=float32 index=0 shape=<?,?>
  t = Tanh(x)
  result = _Retval(t) index=0
}
function wider {
  x = _Arg() T=float32 index=0 shape=<?,?>
  times = Const() value=int32<2>[1,2]
  t = Tile(x, times)
  result = _Retval(t) index=0
}
)";

Shape propagated_shape(const std::string& text, const std::string& name) {
  const Module result = optimize(parse(text), {.fetches = {name}}, "repeat(shape_propagation)");
  return result.graph.value(name).shape();
}

TEST(ShapePropagation, KeepsTheSizesThatEveryIterationKeeps) {
  const std::vector<std::pair<std::string, Shape>> steps = {
      {"next = AddV2(h, x)", {2, 5}},
      {"next = ConcatV2(h, x, zero)", {kUnknownDim, 5}},
      {"order = Const() value=int32<2>[1,0]\nnext = Transpose(h, order)",
       {kUnknownDim, kUnknownDim}}};
  for (const auto& [step, shape] : steps) {
    const std::string text = loop_of("2,5", step);
    EXPECT_EQ(propagated_shape(text, "y"), shape) << step;
    EXPECT_EQ(y_after("default", text, feeds_for(text)), y_after("none", text, feeds_for(text)));
  }
}

TEST(ShapePropagation, LetsShapesFoldInsideALoop) {
  const std::string text = loop_of("2,5",
                                   "s = Shape(h)\nf = Fill(s, one)\n"
                                   "c = Cast(f) DstT=float32\nnext = AddV2(h, c)");
  EXPECT_THAT(after("default", text, {"y"}), Not(HasSubstr(" Shape(")));
  EXPECT_THAT(after("default,-shape_propagation", text, {"y"}), HasSubstr(" Shape("));
}

TEST(ShapePropagation, GivesWhatAllBranchesAgreeOn) {
  EXPECT_EQ(propagated_shape(kBranches, "y"), (Shape{kUnknownDim, kUnknownDim}));
  EXPECT_EQ(propagated_shape(kBranches, "z"), (Shape{kUnknownDim, 10}));
}

TEST(ShapePropagation, LeavesABodyThatWouldFailToTheRun) {
  const std::string text = loop_of("2,5", "next = MatMul(h, x)");
  EXPECT_THAT(reasons("shape_propagation", text, {"y"}), HasSubstr("cannot be worked out"));
}

bool keeps_rows(const std::string& step) {
  const Module module = parse(loop_of("?,?", step));
  SymbolicShapes shapes(module);
  return shapes.shape_of(module.graph.value("y"))[0] == shapes.shape_of(module.graph.value("x"))[0];
}

TEST(OpenShapes, AreFollowedRoundALoop) {
  EXPECT_TRUE(keeps_rows("t = Tanh(h)\nnext = AddV2(t, x)"));
  EXPECT_FALSE(keeps_rows("next = ConcatV2(h, x, zero)"));
  EXPECT_FALSE(keeps_rows("order = Const() value=int32<2>[1,0]\nnext = Transpose(h, order)"));
}

TEST(OpenShapes, LetAReshapeAfterALoopGo) {
  const std::string text = loop_of("?,?", "next = AddV2(h, x)") + "s = Shape(x)\nz = Reshape(y, s)";
  EXPECT_THAT(after("default", text, {"z"}), Not(HasSubstr("Reshape(")));
}

}  // namespace
}  // namespace headrace

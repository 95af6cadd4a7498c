#include "test/passes/rewrites.h"

namespace headrace {
namespace {

/// `t` and `u` are channels-first views of two images. `y` is `last` with its channels last again.
std::string between_transposes(const std::string& statements) {
  return graph_of(
      "x: float32<?,4,5,2>; z: float32<?,4,5,2>; first = int32<4>[0,3,1,2]; back = "
      "int32<4>[0,2,3,1]; "
      "t = Transpose(x, first); u = Transpose(z, first); " +
      statements + "; y = Transpose(last, back)");
}

void expect_same_bits_after_sinking(const std::string& graph) {
  const NamedTensors feeds = feeds_for(graph);
  EXPECT_TRUE(is_exactly(y_after("default", graph, feeds), y_after("none", graph, feeds))) << graph;
}

TEST(TransposeSinking, LeavesNoTransposeAroundWorkThatTakesAnyLayout) {
  for (const char* statements :
       {"s = Sigmoid(t); m = Mul(t, s); last = AddV2(m, u)",
        "c = float32<2,1,1>[1,2]; last = Mul(t, c)", "c = float32<4,5>[0.5]; last = Sub(c, t)",
        "axis = int32<>[-3]; last = ConcatV2(t, u, axis)",
        "axis = int32<>[1]; halves = Split(axis, t) num_split=2; last = Sub(halves, halves:1)",
        "p = int32<4,2>[0,0,1,0,2,1,0,3]; last = Pad(t, p)",
        "b = int32<3>[0,1,3]; e = int32<3>[0,2,0]; s = int32<3>[1,1,-2]; last = StridedSlice(t, b, "
        "e, s) begin_mask=1 end_mask=5",
        "i = int32<3>[3,0,0]; axis = int32<>[2]; last = GatherV2(t, i, axis)",
        "none = float32<0>[]; no = int64<0>[]; by = float32<4>[1,1,1.5,2]; last = _Resize(t, none, "
        "by, no) mode=\"cubic\"",
        "s = float32<2>[0.1,0.2]; o = int8<2>[1,2]; q = _Quantize(t, s, o); last = _Dequantize(q, "
        "s, o)"}) {
    const std::string graph = between_transposes(statements);
    EXPECT_THAT(after("default", graph, {"y"}), testing::Not(HasSubstr("Transpose(")))
        << statements;
    expect_same_bits_after_sinking(graph);
  }
}

TEST(TransposeSinking, StopsAtASumAndAtAnOperandOfAnotherLayout) {
  for (const char* statements : {"axes = int32<2>[2,3]; last = Sum(t, axes) keep_dims=true",
                                 "w: float32<?,2,4,5>; last = AddV2(t, w)"}) {
    const std::string graph = between_transposes(statements);
    EXPECT_EQ(after("transpose_sinking", graph, {"y"}), after("none", graph, {"y"}));
  }
}

TEST(TransposeSinking, NeverAddsATranspose) {
  const std::string graph = between_transposes("last = Identity(z); a = Relu(t); b = Tanh(t)");
  EXPECT_THAT(reasons("transpose_sinking", graph, {"a", "b"}), HasSubstr("would leave as many"));
}

}  // namespace
}  // namespace headrace

#include <fmt/format.h>

#include "core/dispatch.h"
#include "test/passes/rewrites.h"

namespace headrace {
namespace {

using SimplifyRows = std::vector<std::pair<std::string, std::string>>;

/// Each row is a graph and the formula that it becomes, which must give the same bits.
void expect_simplified(const SimplifyRows& rows) {
  for (const auto& [statements, formula] : rows) {
    const std::string text = graph_of(statements);
    EXPECT_EQ(formula_after("simplify", text), formula) << statements;
    NamedTensors feeds = feeds_for(text);
    const auto expect_same_bits = [&, &statements = statements] {
      EXPECT_TRUE(is_exactly(y_after("simplify", text, feeds), y_after("none", text, feeds)))
          << statements;
    };
    expect_same_bits();
    Tensor& x = feeds.at("x");
    if (!contains(kFloats | kHalves, x.dtype())) continue;
    for (const double special : {0.0, -0.0, 1e-45, 6e-8, 1e-39, 3e38, -HUGE_VAL, std::nan("")}) {
      x = cast(Tensor::of(x.shape(), std::vector(x.size(), special)), x.dtype());
      expect_same_bits();
    }
  }
}

/// Each row is a graph that must stay as it is, and part of the reason, if it is a near miss.
void expect_unsimplified(const SimplifyRows& rows) {
  for (const auto& [statements, reason] : rows) {
    const std::string text = graph_of(statements);
    EXPECT_EQ(formula_after("simplify", text), formula_after("none", text)) << statements;
    EXPECT_THAT(reasons("simplify", text), HasSubstr(reason)) << statements;
  }
}

TEST(Simplify, Arithmetic) {
  expect_simplified({
      {"x: float32; c = float32<>[1]; y = Mul(c, x)", "x"},
      {"x: bfloat16<?,2>; c = bfloat16<1,2>[1]; y = Mul(x, c)", "x"},
      {"x: float16; c = float16<>[1]; y = RealDiv(x, c)", "x"},
      {"x: float32; c = float32<>[0]; y = Sub(x, c)", "x"},
      {"x: float64; c = float64<>[-0]; y = AddV2(c, x)", "x"},
      {"x: int32; c = int32<>[0]; y = Add(x, c)", "x"},
      {"x: int64; c = int64<>[1]; a = FloorDiv(x, c); y = Pow(a, c)", "x"},
      {"x: float32; c = float32<3>[4,-0.5,1]; y = RealDiv(x, c)", "Mul(x, float32<3>[0.25,-2,1])"},
      {"x: float16; c = float16<>[4]; y = RealDiv(x, c)", "Mul(x, float16<>[0.25])"},
      {"x: float32; z: float32; n = Neg(z); y = AddV2(x, n)", "Sub(x, z)"},
      {"x: int32; z: int32; n = Neg(z); y = AddV2(n, x)", "Sub(x, z)"},
      {"x: float32; n = Neg(x); y = Sub(x, n)", "AddV2(x, x)"},
      {"x: float32; n = Neg(x); y = Mul(n, n)", "Mul(x, x)"},
      {"x: float32; a = Maximum(x, x); y = AddN(a)", "x"},
  });
  expect_unsimplified({
      {"x: float32; c = float32<>[0]; y = AddV2(x, c)", "turns -0 into +0"},
      {"x: float32; c = float32<>[-0]; y = Sub(x, c)", "turns -0 into +0"},
      {"x: float32; c = float32<>[0]; y = Mul(x, c)", "-0 or NaN"},
      {"x: float32; c = float32<1>[1]; y = Mul(x, c)", "may broadcast"},
      {"x: float32<?>; c = float32<3>[1]; y = Mul(x, c)", "may broadcast"},
      {"x: float32; c = float32<>[3]; y = RealDiv(x, c)", "no exact reciprocal"},
      {"x: float32; c = float32<>[1e-45]; y = RealDiv(x, c)", "no exact reciprocal"},
      {"x: int32; c = int32<>[2]; y = Div(x, c)", ""},
      {"x: float32; c = float32<>[1]; y = RealDiv(c, x)", ""},
      {"x: bool; c = bool<>[true]; y = Mul(x, c)", ""},  // no kernel, and so an error
  });
}

TEST(Simplify, UnaryOps) {
  expect_simplified({
      {"x: float32; a = Neg(x); y = Neg(a)", "x"},
      {"x: bool; a = LogicalNot(x); y = LogicalNot(a)", "x"},
      {"x: float32; a = Relu(x); y = Relu(a)", "Relu(x)"},
      {"x: float16; a = Ceil(x); y = Floor(a)", "Ceil(x)"},
      {"x: float32; a = Neg(x); b = Abs(a); y = Square(b)", "Square(x)"},
  });
  expect_unsimplified({
      {"x: float32; a = Reciprocal(x); y = Reciprocal(a)", "rounds"},
      {"x: uint8; a = Neg(x); y = Neg(a)", ""},
      {"p: bool; x: float32; s = Switch(x, p); a = Neg(s:1) T=float32; y = Neg(a)", "unknown op"},
  });
}

TEST(Simplify, Logic) {
  expect_simplified({
      {"x: int32; z: int32; a = Less(x, z); y = LogicalNot(a)", "GreaterEqual(x, z)"},
      {"x: float32; a = Equal(x, x); y = LogicalNot(a)", "NotEqual(x, x)"},
      {"x: int32<2>; z: int32; a = Equal(x, z) incompatible_shape_error=false; y = LogicalNot(a)",
       "NotEqual(x, z)"},
      {"x: bool; t = bool<>[true]; f = bool<>[false]; a = LogicalAnd(t, x); y = LogicalOr(a, f)",
       "x"},
      {"x: float32<2>; c = bool<>[false]; e = Exp(x); y = Select(c, e, x)", "x"},
      {"x: float32; c = bool<>[true]; z = float32<>[7]; y = SelectV2(c, x, z)", "x"},
      {"x: float32; p: bool<>; y = SelectV2(p, x, x)", "x"},
      {"x: int32; z: int32; p: bool; n = LogicalNot(p); y = Select(n, x, z)", "Select(p, z, x)"},
  });
  expect_unsimplified({
      {"x: float32; a = Less(x, x); y = LogicalNot(a)", "NaN"},
      {"x: float32<?>; z: float32<?>; c = bool<>[true]; y = SelectV2(c, x, z)",
       "shapes may matter"},
      {"x: float32<?>; z: float32<?>; c = bool<>[true]; y = Select(c, x, z)", "shapes may matter"},
      {"x: int32<2>; c = bool<>[true]; d = Div(x, x); y = Select(c, x, d)", "may fail"},
  });
}

TEST(Simplify, Casts) {
  expect_simplified({
      {"x: float32; y = Cast(x) DstT=float32", "x"},
      {"x: float16; a = Cast(x) DstT=float32; y = Cast(a) DstT=float16", "x"},
      {"x: int16; a = Cast(x) DstT=int64; y = Cast(a) DstT=float32", "Cast(x)"},
  });
  expect_unsimplified({
      {"x: float32; a = Cast(x) DstT=float16; y = Cast(a) DstT=float32", "may lose"},
      {"x: int8; a = Cast(x) DstT=float32; y = Cast(a) DstT=uint32", "differently"},
  });
}

TEST(Simplify, ChangesNoPairOfCasts) {
  const Tensor values =
      tensor("float64<16>[0,-0,1,-1,0.1,127,-129,255,257,2049,65535,16777217,-3e9,1e19,1e-40,nan]");
  const std::array dtypes = {"bool",    "int8",    "uint8",    "int16",   "int32",
                             "uint32",  "int64",   "uint64",   "float16", "bfloat16",
                             "float32", "float64", "complex64"};
  for (const char* from : dtypes) {
    std::string text = fmt::format("x = Placeholder() dtype={}\n", from);
    std::vector<std::string> fetches;
    fetches.reserve(dtypes.size() * dtypes.size());
    for (const char* middle : dtypes) {
      text += fmt::format("to_{0} = Cast(x) DstT={0}\n", middle);
      for (const char* to : dtypes) {
        fetches.push_back(fmt::format("to_{}_to_{}", middle, to));
        text += fmt::format("{} = Cast(to_{}) DstT={}\n", fetches.back(), middle, to);
      }
    }
    const NamedTensors feeds = {{"x", cast(values, *parse_dtype(from))}};
    const auto wanted = Session(parse(text), {.passes = "none"}).run(fetches, feeds);
    const auto got = Session(parse(text), {.passes = "simplify"}).run(fetches, feeds);
    for (std::size_t i = 0; i < got.size(); ++i)
      EXPECT_TRUE(is_exactly(got[i], wanted[i])) << from << " " << fetches[i];
  }
}

TEST(Simplify, Reshapes) {
  expect_simplified({
      {"x: float32<2,3>; s = int32<2>[2,-1]; y = Reshape(x, s)", "x"},
      {"x: float32<?,4>; s = int32<2>[-1,4]; y = Reshape(x, s)", "x"},
      {"x: float32; e = Exp(x); s = Shape(x); y = Reshape(e, s)", "Exp(x)"},
      {"x: float32<?,2,2>; s = int32<2>[-1,4]; t = int32<1>[-1]; a = Reshape(x, s); y = Reshape(a, "
       "t)",
       "Reshape(x, int32<1>[-1])"},
      {"x: float32<?,2>; s = int32<1>[-1]; t = int32<2>[-1,2]; a = Reshape(x, s); y = Reshape(a, "
       "t)",
       "x"},
      {"x: float32<?,?>; c = int32<>[-1]; a = ExpandDims(x, c); y = Squeeze(a) squeeze_dims=[2]",
       "x"},
      {"x: float32<?>; c = int32<>[0]; y = ConcatV2(x, c)", "x"},
      {"x: int32<3>; b = int32<1>[0]; e = int32<1>[9]; s = int32<1>[1]; y = StridedSlice(x, b, e, "
       "s)",
       "x"},
      {"x: int32<3>; y = EnsureShape(x) shape=<?>", "x"},
  });
  expect_unsimplified({
      {"x: float32<?>; s = int32<2>[-1,2]; t = int32<1>[-1]; a = Reshape(x, s); y = Reshape(a, t)",
       "may fail"},
      {"x: float32<?,2>; s = int32<1>[-1]; t = int32<2>[0,-1]; a = Reshape(x, s); y = Reshape(a, "
       "t)",
       "empty input"},
      {"x: float32<?,?>; s = int32<2>[-1,4]; y = Reshape(x, s)", ""},
      {"x: float32; c = int32<>[0]; y = ConcatV2(x, c)", "out of range"},
      {"x: int32<3>; b = int32<1>[0]; s = int32<1>[-1]; y = StridedSlice(x, b, b, s) begin_mask=1 "
       "end_mask=1",
       ""},
  });
}

TEST(Simplify, Transposes) {
  expect_simplified({
      {"x: float32<?,2>; p = int32<2>[0,1]; y = Transpose(x, p)", "x"},
      {"x: float32<?,2>; p = int32<2>[1,0]; a = Transpose(x, p); y = Transpose(a, p)", "x"},
      {"x: int32<2,3,4>; p = int32<3>[1,0,2]; q = int32<3>[0,2,1]; a = Transpose(x, p); y = "
       "Transpose(a, q)",
       "Transpose(x, int32<3>[1,2,0])"},
      {"x: int32<?,1,4>; p = int32<3>[0,2,1]; y = Transpose(x, p)", "Reshape(x, int64<3>[-1,4,1])"},
  });
  expect_unsimplified({{"x: float32; p = int32<2>[0,1]; y = Transpose(x, p)", "rank"}});
}

TEST(Simplify, Shapes) {
  const std::string slice = "; b = int32<1>[1]; e = int32<1>[3]; y = StridedSlice(s, b, e, b)";
  expect_simplified({
      {"x: float32<?,?>; y = Rank(x)", "int32<>[2]"},
      {"x: float32<?,0>; y = Size(x)", "int32<>[0]"},
      // The Shape still runs, since it fails on a dimension that int32 cannot hold.
      {"x: float32<?,4,5,?>; s = Shape(x)" + slice, "int32<2>[4,5]^s"},
      {"x: float32<?,4000,5000>; s = Shape(x)" + slice, "int32<2>[4000,5000]"},
      {"x: float32<?,4,5>; s = Shape(x) out_type=int64" + slice, "int64<2>[4,5]"},
      {"x: float32<?,4,?>; s = Shape(x)" + slice + " shrink_axis_mask=1", "int32<>[4]^s"},
      {"x: float32<?,4,5>; z: float32<?,4,5>; m = Mul(x, z); s = Shape(m) out_type=int64" + slice,
       "int64<2>[4,5]^m"},
      {"x: float32; c = float32<>[2]; a = Exp(x); b = Less(c, a); y = Shape(b)", "Shape(x)"},
      {"x: float32; a = Exp(x); y = ZerosLike(a)", "ZerosLike(x)"},
  });
  expect_unsimplified({
      {"x: float32<2,?,5>; s = Shape(x)" + slice, ""},
      {"x: int32; c = int32<>[2]; d = Div(c, x); y = Shape(d)", ""},
      {"x: int32; a = Sqrt(x); y = Shape(a)", ""},
      {"x: float32; a = IsNan(x); y = ZerosLike(a)", ""},
  });
}

TEST(Simplify, KeepsWhatTheRemovedNodesWaitedFor) {
  EXPECT_EQ(
      formula_after("simplify", graph_of("x: float32; p = NoOp(); q = NoOp(); one = Const(^p) "
                                         "value=float32<>[1]; a = Mul(x, one, ^q); y = Exp(a)")),
      "Exp(x, ^p, ^q)");
}

TEST(Simplify, TakesALongChainInOneRun) {
  std::string text = "y0 = Placeholder() dtype=float32\n";
  for (int i = 1; i <= 20'000; ++i)
    text += fmt::format("y{0} = Exp(y{1})\ns{0} = Shape(y{0})\n", i, i - 1);
  EXPECT_EQ(optimize(parse(text), {}, "simplify").graph.size(), 20'001);
}

}  // namespace
}  // namespace headrace

#include "test/passes/rewrites.h"

namespace headrace {
namespace {

using RegroupingRows = std::vector<std::pair<std::string, std::string>>;

std::string with_constants(const std::string& statements) {
  return graph_of("x: float32; two = float32<>[2]; five = float32<>[5]; " + statements);
}

TEST(ConstantRegrouping, MergesConstantsAndExpandsPowers) {
  for (const auto& [statements, formula] :
       RegroupingRows{{"a = Mul(two, x); y = Mul(a, five)", "Mul(x, float32<>[10])"},
                      {"a = Mul(x, five); y = RealDiv(a, two)", "Mul(x, float32<>[2.5])"},
                      {"y = RealDiv(x, five)", "Mul(x, float32<>[0.2])"},
                      {"c = float32<3>[1,2,3]; a = AddV2(x, c); y = Sub(a, five)",
                       "AddV2(x, float32<3>[-4,-3,-2])"},
                      {"a = Sub(two, x); y = AddV2(five, a)", "Sub(float32<>[7], x)"},
                      {"a = Sub(two, x); y = Sub(five, a)", "AddV2(x, float32<>[3])"},
                      {"a = Mul(x, two); b = Sub(five, a); y = Mul(b, two)",
                       "Sub(float32<>[10], Mul(x, float32<>[4]))"},
                      {"a = AddV2(x, two); b = Mul(a, five); y = AddV2(b, two)",
                       "AddV2(Mul(x, float32<>[5]), float32<>[12])"},
                      {"y = Pow(x, two)", "Square(x)"},
                      {"c = float32<>[1]; y = Pow(x, c)", "x"},
                      {"c = float32<>[3]; y = Pow(x, c)", "Mul(Square(x), x)"},
                      {"c = float32<>[4]; y = Pow(x, c)", "Square(Square(x))"},
                      {"c = float32<>[-1]; y = Pow(x, c)", "Reciprocal(x)"},
                      {"c = float32<>[-2]; y = Pow(x, c)", "Square(Reciprocal(x))"},
                      {"c = float32<>[0.5]; y = Pow(x, c)",
                       "Abs(Sqrt(SelectV2(Equal(x, float32<>[-inf]), float32<>[inf], x)))"},
                      {"c = float32<>[-0.5]; y = Pow(x, c)",
                       "Abs(Rsqrt(SelectV2(Equal(x, float32<>[-inf]), float32<>[inf], x)))"}}) {
    const std::string text = with_constants(statements);
    EXPECT_EQ(formula_after("constant_regrouping", text), formula);
    const NamedTensors feeds = {{"x", tensor("float32<3>[-1.5,0.3,7]")}};
    EXPECT_TRUE(is_nearly(y_after("fast", text, feeds), y_after("none", text, feeds)))
        << statements;
    EXPECT_THAT(formula_after("default", text), Not(formula));
  }
}

TEST(ConstantRegrouping, DeclinesWhereMoreThanRoundingWouldChange) {
  for (const auto& [statements, reason] : RegroupingRows{
           {"c = float32<>[1e-7]; a = Sub(two, x); y = AddV2(a, c)", "guard"},
           {"c = float32<>[1e-10]; a = Sub(two, x); b = Mul(a, five); y = AddV2(b, c)", "guard"},
           {"c = float32<>[12582912]; a = AddV2(x, c); y = Sub(a, c)", "cancel"},
           {"c = float32<>[1e30]; a = Mul(x, c); y = Mul(a, c)", "too large"},
           {"c = float32<2,1>[2,3]; d = float32<2>[2,3]; a = Mul(x, c); y = Mul(a, d)",
            "too large"},
           {"c = float32<>[1e-40]; y = RealDiv(x, c)", "out of range"},
           {"a = RealDiv(x, five); b = Neg(a); y = Cast(b) DstT=int32", "last bit"},
           {"c = float32<1>[2]; y = Pow(x, c)", "broadcast"},
           {"a = Mul(x, two); b = Mul(a, five); y = Sub(a, b)", ""}}) {
    const std::string text = with_constants(statements);
    EXPECT_THAT(reasons("constant_regrouping", text), HasSubstr(reason));
    EXPECT_EQ(formula_after("constant_regrouping", text), formula_after("none", text));
  }
}

}  // namespace
}  // namespace headrace

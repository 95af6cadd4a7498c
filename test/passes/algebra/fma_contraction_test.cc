#include "test/passes/rewrites.h"

namespace headrace {
namespace {

using ContractionRows = std::vector<std::pair<std::string, std::string>>;

std::string after_a_product(const std::string& statements) {
  return graph_of("a: float32<?,2,3>; b: float32<3>; p = Mul(a, b); " + statements);
}

TEST(FmaContraction, JoinsAProductToItsSum) {
  for (const auto& [statements, formula] :
       ContractionRows{{"c: float32; y = AddV2(p, c)", "_MulAdd(a, b, c)"},
                       {"c: float32; y = Add(c, p)", "_MulAdd(a, b, c)"},
                       {"c: float32; y = Sub(p, c)", "_MulAdd(a, b, Neg(c))"},
                       {"c: float32; y = Sub(c, p)", "_MulAdd(Neg(a), b, c)"},
                       {"c = float32<>[2]; y = Sub(p, c)", "_MulAdd(a, b, float32<>[-2])"},
                       {"c: float32<3>; y = BiasAdd(p, c)", "_MulAdd(a, b, c)"},
                       {"c = float32<2>[1,2]; y = BiasAdd(p, c) data_format=\"NCHW\"",
                        "_MulAdd(a, b, float32<2,1>[1,2])"},
                       {"c: float32<2>; y = BiasAdd(p, c) data_format=\"NCHW\"",
                        "_MulAdd(a, b, Reshape(c, int64<2>[2,1]))"}}) {
    const std::string text = after_a_product(statements);
    EXPECT_EQ(formula_after("fma_contraction", text), formula);
    EXPECT_TRUE(
        is_nearly(y_after("fast", text, feeds_for(text)), y_after("none", text, feeds_for(text))));
  }
}

TEST(FmaContraction, RoundsOnceAndOnlyInFast) {
  const std::string text =
      graph_of("x: float32; c = float32<>[16785408]; p = Mul(x, x); y = Sub(p, c)");
  const NamedTensors feeds = {{"x", Tensor::scalar(4097.0F)}};  // its square needs 25 bits
  EXPECT_EQ(y_after("default", text, feeds), Tensor::scalar(0.0F));
  EXPECT_EQ(y_after("fast", text, feeds), Tensor::scalar(1.0F));
}

TEST(FmaContraction, DeclinesWithAReason) {
  for (const auto& [statements, reason] :
       ContractionRows{{"y = Sub(p, p)", "other uses"},
                       {"c: float32<?>; y = BiasAdd(p, c)", "may not fit"},
                       {"s = AddV2(p, b); y = Floor(s)", "last bit"},
                       {"h: float16; q = Mul(h, h); y = AddV2(q, h)", ""}}) {
    const std::string text = after_a_product(statements);
    EXPECT_THAT(reasons("fma_contraction", text), HasSubstr(reason));
    EXPECT_THAT(after("fma_contraction", text), Not(HasSubstr("_MulAdd")));
  }
}

}  // namespace
}  // namespace headrace

#include "test/passes/rewrites.h"

namespace headrace {
namespace {

/// `r` is a product of [?, 6] reshaped to [?, 2, 2, 3].
std::string after_reshaped_product(const std::string& statements) {
  return graph_of(
      "x: float32<?,4>; w: float32<4,6>; m = MatMul(x, w); dims = int32<4>[-1,2,2,3]; "
      "r = Reshape(m, dims); " +
      statements);
}

void expect_unchanged_by_sinking(const std::string& graph) {
  NamedTensors feeds = feeds_for(graph);
  feeds["x"] = random_tensor(DType::kFloat32, {6, 4});
  EXPECT_TRUE(is_exactly(y_after("default", graph, feeds), y_after("none", graph, feeds))) << graph;
}

TEST(ReshapeSinking, MakesABiasAndAnActivationAnEpilogue) {
  const std::string graph = after_reshaped_product(
      "bias = float32<1,2,3>[1,2,3,4,5,6]; h = AddV2(r, bias); half = float32<>[0.5]; "
      "scaled = Mul(h, half); gate = Erf(scaled); y = Mul(h, gate)");
  EXPECT_THAT(formula_after("reshape_sinking", graph),
              testing::StartsWith("Reshape(Mul(AddV2(MatMul("));
  const std::string fused = after("default", graph, {"y"});
  EXPECT_GT(fused.find("= MatMul("), fused.find("function "));
  expect_unchanged_by_sinking(graph);
}

TEST(ReshapeSinking, LeavesOperandsThatAreNotRowsOfTheProduct) {
  const char* const reshaped_otherwise =
      "other = int32<4>[-1,1,1,1]; one = float32<1,4>[1]; v = float32<4,1>[2]; "
      "n = MatMul(one, v); c = Reshape(n, other)";
  for (const char* operand :
       {"c = float32<3>[1,2,3]", "c = float32<2,1,3>[1,2,3,4,5,6]",
        "c = float32<1,1,1,2,3>[1,2,3,4,5,6]", "c: float32<2,3>", reshaped_otherwise}) {
    const std::string graph = after_reshaped_product(std::string(operand) + "; y = Sub(r, c)");
    EXPECT_THAT(formula_after("reshape_sinking", graph), testing::StartsWith("Sub(Reshape("));
    expect_unchanged_by_sinking(graph);
  }
}

}  // namespace
}  // namespace headrace

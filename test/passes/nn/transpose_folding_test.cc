#include "test/passes/rewrites.h"

namespace headrace {
namespace {

TEST(TransposeFolding, KeepsOneCopyOfTiedWeightsAndEveryBit) {
  for (const char* product :
       {"MatMul(x, t)", "MatMul(x, t) transpose_a=true", "MatMul(x, t) transpose_b=true",
        "BatchMatMulV2(x, t)", "BatchMatMulV2(x, t) adj_y=true"}) {
    const std::string graph = graph_of(
        "x: float32<3,3>; w = float32<3,3>[0.1,2,3,4,0.5,6,7,8,0.9]; p = int32<2>[1,0]; "
        "t = Transpose(w, p); y = " +
        std::string(product));
    EXPECT_THAT(after("default", graph), testing::HasSubstr("[0.1,2,3,"));
    EXPECT_THAT(after("default", graph), testing::Not(testing::HasSubstr("Transpose(")));
    const NamedTensors feeds = feeds_for(graph);
    EXPECT_TRUE(is_exactly(y_after("default", graph, feeds), y_after("none", graph, feeds)));
  }
}

TEST(TransposeFolding, LeavesComplexWeightsWhichAnAdjointWouldConjugate) {
  const std::string graph = graph_of(
      "x: complex64<2,2>; r = float32<2,2>[1,2,3,4]; w = Complex(r, r); p = int32<2>[1,0]; "
      "t = Transpose(w, p); y = BatchMatMulV2(x, t)");
  const NamedTensors feeds = feeds_for(graph);
  EXPECT_TRUE(is_exactly(y_after("default", graph, feeds), y_after("none", graph, feeds)));
}

}  // namespace
}  // namespace headrace

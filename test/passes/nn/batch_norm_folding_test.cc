#include "test/passes/rewrites.h"

namespace headrace {
namespace {

const std::string kNormParameters =
    "; scale = float32<2>[2,3]; offset = float32<2>[1,5]; mean = float32<2>[4,8]; "
    "variance = float32<2>[3,15]; y = Identity(n); n = FusedBatchNormV3(h, scale, offset, mean, "
    "variance) "
    "epsilon=1.0 ";

void expect_folded(const std::string& statements, const std::string& formula) {
  const std::string text = graph_of(statements);
  EXPECT_EQ(formula_after("batch_norm_folding", text), formula);
  const NamedTensors feeds = feeds_for(text);
  EXPECT_TRUE(is_nearly(y_after("fast", text, feeds), y_after("none", text, feeds))) << statements;
}

TEST(FusedBatchNorm, MatchesTensorFlow) {
  for (const char* passes : {"none", "fast"}) expect_recorded_results("batch_norms.pb", passes);
}

TEST(FusedBatchNorm, ChecksItsShapes) {
  const std::string text = graph_of("h: float32" + kNormParameters);
  const auto error_for = [&](const Shape& shape) {
    return error_of([&] { y_after("fast", text, {{"h", random_tensor(DType::kFloat32, shape)}}); });
  };
  EXPECT_THAT(error_for({2, 2}), HasSubstr("x must have rank 4"));
  EXPECT_THAT(error_for({1, 2, 2, 1}),
              HasSubstr("the scale has shape [2], but there are 1 channels"));
  EXPECT_THAT(error_of([&] { parse(text + "data_format=\"HWCN\""); }), HasSubstr("'HWCN'"));
}

TEST(BatchNormFolding, TurnsInferenceIntoAScaleAndAnOffset) {
  expect_folded("h: float32<?,1,3,2>" + kNormParameters + "is_training=false",
                "BiasAdd(Mul(h, float32<2>[1,0.75]), float32<2>[-3,-1])");
  expect_folded("h: float32<?,2,2,2>" + kNormParameters + "is_training=false data_format=\"NCHW\"",
                "BiasAdd(Mul(h, float32<2,1,1>[1,0.75]), float32<2>[-3,-1])");
}

TEST(BatchNormFolding, FoldsThroughABiasIntoAConvolution) {
  for (const std::string format : {" data_format=\"NHWC\"", " data_format=\"NCHW\""}) {
    std::string statements =
        "x: float32<?,2,2,2>; w = float32<1,1,2,2>[1,4,2,8]; b = float32<2>[1,4]; ";
    statements.append("c = Conv2D(x, w) strides=[1,1,1,1] padding=\"SAME\"").append(format);
    statements.append("; h = BiasAdd(c, b)").append(format).append(kNormParameters);
    expect_folded(statements.append("is_training=false").append(format),
                  "BiasAdd(Conv2D(x, float32<1,1,2,2>[1,3,2,6]), float32<2>[-2,2])");
  }
}

const std::string kDenseLayer = "x: float32<?,2>; w = float32<2,2>[1,2,3,4]; h = MatMul(x, w)";

TEST(BatchNormFolding, FoldsScalesIntoAMatMul) {
  expect_folded(kDenseLayer + "; c = float32<2>[2,10]; y = Mul(c, h)",
                "MatMul(x, float32<2,2>[2,20,6,40])");
  expect_folded(kDenseLayer + " transpose_b=true; c = float32<1,2>[2,10]; y = Mul(h, c)",
                "MatMul(x, float32<2,2>[2,4,30,40])");
  expect_folded(kDenseLayer +
                    "; m = float32<2>[2,6]; c = float32<1>[2]; a = Sub(h, m); b = RealDiv(a, c); y "
                    "= AddV2(c, b)",
                "BiasAdd(MatMul(x, float32<2,2>[0.5,1,1.5,2]), float32<2>[1,-1])");
}

TEST(BatchNormFolding, DeclinesWithAReason) {
  for (const auto& [statements, reason] : std::vector<std::pair<std::string, std::string>>{
           {"h: float32<?,1,1,2>" + kNormParameters, "training"},
           {"h: float32<?,1,1,?>" + kNormParameters + "is_training=false", "channels"},
           {"h: float16<1,1,1,2>" + kNormParameters + "is_training=false", "float32"},
           {"h: float32<?,1,1,2>" + kNormParameters + "is_training=false; m = Neg(n:1)",
            "empty batch"},
           {kDenseLayer + "; c = float32<2,1>[2,3]; y = Mul(h, c)", "each channel"},
           {kDenseLayer + "; c = float32<1,1,2>[2,3]; y = Mul(h, c)", "each channel"},
           {kDenseLayer + "; c = float32<>[3e38]; y = Mul(h, c)", "finite"},
           {kDenseLayer + "; c = float32<>[2]; a = Mul(h, c); y = Sub(a, h)", "other uses"},
           {"x: float32; h = MatMul(x, x); c = float32<>[2]; y = Mul(h, c)", "not constant"}}) {
    const std::string text = graph_of(statements);
    EXPECT_THAT(reasons("batch_norm_folding", text), HasSubstr(reason));
    EXPECT_EQ(after("batch_norm_folding", text), after("none", text));
  }
}

}  // namespace
}  // namespace headrace

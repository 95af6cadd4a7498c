#include <cmath>

#include "ops/runtime/product_marks.h"
#include "test/cuda/device/near_results.h"

// Sums of the random tensors' products are exact in any order, so the two sides must agree exactly.
namespace headrace {
namespace {

constexpr std::array kRealFloats = {DType::kFloat32, DType::kFloat64, DType::kFloat16,
                                    DType::kBFloat16};

Tensor random_matrices(DType dtype, Shape batch, int rows, int cols, bool is_flipped) {
  batch.push_back(is_flipped ? cols : rows);
  batch.push_back(is_flipped ? rows : cols);
  if (dtype != DType::kComplex64 && dtype != DType::kComplex128)
    return random_tensor(dtype, batch, rows);
  const Tensor parts = random_tensor(DType::kFloat32, {2 * batch.num_elements()}, rows);
  return cast(Tensor::view(DType::kComplex64, batch, parts.data()).owned(), dtype);
}

using ProductKernels = GpuTest;

TEST_F(ProductKernels, TransposeAndConjugateEitherSide) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kBFloat16,
                            DType::kComplex64, DType::kComplex128}) {
    for (const bool a : {false, true}) {
      for (const bool b : {false, true}) {
        OpTrial{"MatMul",
                {random_matrices(dtype, {}, 5, 40, a), random_matrices(dtype, {}, 40, 7, b)},
                {{"transpose_a", a}, {"transpose_b", b}}}
            .expect_same_on_both();
        OpTrial{"BatchMatMul",
                {random_matrices(dtype, {3}, 5, 9, a), random_matrices(dtype, {3}, 9, 7, b)},
                {{"adj_x", a}, {"adj_y", b}}}
            .expect_same_on_both();
      }
    }
  }
}

TEST_F(ProductKernels, BroadcastBatches) {
  const std::vector<Shape> batches = {{}, {3}, {2, 1}, {2, 3}, {0, 1, 1}};
  for (const Shape& x : batches) {
    for (const Shape& y : batches) {
      for (const bool is_adjoint : {false, true}) {
        OpTrial{"BatchMatMulV2",
                {random_matrices(DType::kFloat32, x, 4, 3, is_adjoint),
                 random_matrices(DType::kFloat32, y, 3, 5, false)},
                {{"adj_x", is_adjoint}}}
            .expect_same_on_both();
      }
    }
  }
  // Several of the CPU's tiles in each matrix, and then sums of nothing.
  for (const int k : {2, 0}) {
    OpTrial{"BatchMatMulV3",
            {random_matrices(DType::kFloat32, {2}, 260, k, false),
             random_matrices(DType::kFloat32, {2}, k, 200, false)},
            {{"Tout", DType::kFloat32}}}
        .expect_same_on_both();
  }
}

TEST_F(ProductKernels, TakeTheStepsOfAnEinsum) {
  const std::vector<std::pair<std::string, std::vector<Shape>>> cases = {
      {"bqhd,bkhd->bhqk", {{2, 3, 4, 5}, {2, 6, 4, 5}}},
      {"...ij,kj->...ki", {{2, 3, 4}, {5, 4}}},
      {"ijk,l->li", {{3, 4, 2}, {5}}},
      {"iij,jk->ki", {{3, 3, 4}, {4, 2}}},
      {"ijk->ki", {{3, 4, 2}}},
      {"ij->iji", {{3, 2}}},
      {"ij,jk->ik", {{3, 0}, {0, 2}}}};
  for (const auto& [equation, shapes] : cases) {
    OpTrial trial{"Einsum", {}, {{"equation", equation}}};
    for (const Shape& shape : shapes)
      trial.inputs.push_back(random_tensor(DType::kFloat32, shape, shape.rank()));
    // Only an output with a repeated label is left to the host.
    if (equation == "ij->iji") {
      trial.expect_same_on_both();
    } else {
      expect_near_on_both(trial, 0);
    }
  }
}

/// Not empty where the build or the host has no cuDNN.
std::string convolution_obstacle() {
  const Module module =
      parse("x = Placeholder() dtype=float32\ny = Conv2D(x, x) strides=[1,1,1,1] padding=\"SAME\"");
  const std::string obstacle = gpu().obstacle(module, *module.graph.nodes().back());
  EXPECT_THAT(obstacle, testing::AnyOf("", HasSubstr("cuDNN"), HasSubstr("libcudnn")));
  return obstacle;
}

/// The image ops of one data format.
class ImageKernels : public GpuTest, public testing::WithParamInterface<std::string> {
 protected:
  static std::vector<int> in_order(int batch, int rows, int cols, int channels) {
    return GetParam() == "NCHW" ? std::vector{batch, channels, rows, cols}
                                : std::vector{batch, rows, cols, channels};
  }
  static Tensor image(DType dtype, int batch = 2, int rows = 8) {
    const std::vector dims = in_order(batch, rows, 7, 6);
    return random_tensor(dtype, {dims[0], dims[1], dims[2], dims[3]});
  }
  /// With even padding, with uneven padding, and with windows that hold nothing else.
  static std::vector<Attrs> windows() {
    std::vector<Attrs> all = {{{"padding", "VALID"}, {"strides", in_order(1, 1, 2, 1)}},
                              {{"padding", "SAME"}, {"strides", in_order(1, 1, 1, 1)}},
                              {{"padding", "SAME"}, {"strides", in_order(1, 2, 3, 1)}}};
    const std::vector before = in_order(0, 4, 0, 0);
    const std::vector after = in_order(0, 1, 2, 0);
    std::vector<int> pads;
    for (int axis = 0; axis < 4; ++axis) pads.insert(pads.end(), {before[axis], after[axis]});
    all.push_back(
        {{"padding", "EXPLICIT"}, {"strides", in_order(1, 2, 1, 1)}, {"explicit_paddings", pads}});
    for (Attrs& attrs : all) attrs.emplace("data_format", GetParam());
    return all;
  }
};

TEST_P(ImageKernels, ConvolveWithGroupsDilationAndAnyPadding) {
  if (const std::string obstacle = convolution_obstacle(); !obstacle.empty())
    GTEST_SKIP() << obstacle;
  for (Attrs attrs : windows()) {
    for (const DType dtype : kRealFloats)
      OpTrial{"Conv2D", {image(dtype), random_tensor(dtype, {3, 3, 6, 4}, 2)}, attrs, {1}}
          .expect_same_on_both();
    Tensor with_nan = image(DType::kFloat32);
    with_nan.mutable_values<float>()[100] = NAN;
    attrs.emplace("dilations", in_order(1, 2, 1, 1));
    for (const int group_channels : {6, 2, 1}) {
      OpTrial{"Conv2D",
              {with_nan, random_tensor(DType::kFloat32, {2, 3, group_channels, 12}, 2)},
              attrs}
          .expect_same_on_both();
    }
  }
  const Tensor filter = random_tensor(DType::kFloat32, {1, 1, 6, 2});
  for (const Tensor& empty : {image(DType::kFloat32, 0), image(DType::kFloat32, 2, 0)})
    OpTrial{"Conv2D", {empty, filter}, windows().back()}.expect_same_on_both();
}

TEST_P(ImageKernels, ConvolveDepthwise) {
  const std::vector dims = in_order(2, 6, 5, 8);
  for (std::size_t turn = 0; Attrs attrs : windows()) {
    const DType dtype = kRealFloats[turn++];
    for (const int side : {3, 5}) {
      OpTrial{"DepthwiseConv2dNative",
              {random_tensor(dtype, {dims[0], dims[1], dims[2], dims[3]}),
               random_tensor(dtype, {side, side, 8, 1}, 2)},
              attrs}
          .expect_same_on_both();
    }
    attrs.emplace("dilations", in_order(1, 2, 1, 1));
    for (const int batch : {2, 0}) {
      OpTrial{"DepthwiseConv2dNative",
              {image(DType::kFloat32, batch), random_tensor(DType::kFloat32, {2, 3, 6, 2}, 2)},
              attrs}
          .expect_same_on_both();
    }
  }
}

TEST_P(ImageKernels, FindTheGradientsOfConvolutions) {
  const auto sizes_of = [](const Tensor& tensor) {
    return Tensor::of(std::vector<int>(tensor.shape().begin(), tensor.shape().end()));
  };
  const auto expect_gradients = [&](const std::string& op, const Tensor& x,
                                    const Shape& filter_shape, const Attrs& attrs) {
    const Tensor filter = random_tensor(x.dtype(), filter_shape, 2);
    const Tensor dy = random_tensor(x.dtype(), run_op(op, {x, filter}, attrs).shape(), 3);
    OpTrial{op + "BackpropInput", {sizes_of(x), filter, dy}, attrs, {0}}.expect_same_on_both();
    OpTrial{op + "BackpropFilter", {x, sizes_of(filter), dy}, attrs, {1}}.expect_same_on_both();
  };
  for (std::size_t turn = 0; Attrs attrs : windows()) {
    expect_gradients("Conv2D", image(kRealFloats[turn++]), {3, 3, 6, 4}, attrs);
    attrs.emplace("dilations", in_order(1, 2, 1, 1));
    for (const int group_channels : {2, 1})
      expect_gradients("Conv2D", image(DType::kFloat32), {2, 3, group_channels, 6}, attrs);
    expect_gradients("DepthwiseConv2dNative", image(DType::kFloat32), {3, 2, 6, 2}, attrs);
  }
  expect_gradients("Conv2D", image(DType::kFloat32, 0), {3, 3, 6, 4}, windows()[0]);
}

TEST_P(ImageKernels, FindTheGradientsOfPools) {
  for (std::size_t turn = 0; Attrs attrs : windows()) {
    attrs.emplace("ksize", in_order(1, 3, 3, 1));
    const Tensor x = image(kRealFloats[turn++ % 3]);
    const Tensor y = run_op("MaxPool", {x}, attrs);
    const Tensor dy = random_tensor(x.dtype(), y.shape(), 3);
    OpTrial{"MaxPoolGrad", {x, y, dy}, attrs}.expect_same_on_both();
    if (!attrs.contains("explicit_paddings"))
      OpTrial{"AvgPoolGrad", {Tensor::of(in_order(2, 8, 7, 6)), dy}, attrs, {0}}
          .expect_same_on_both();
  }
}

TEST_P(ImageKernels, NormalizeInTraining) {
  const Tensor x = image(DType::kFloat32);
  const Tensor scale = random_tensor(DType::kFloat32, {6}, 2);
  const Tensor mean = random_tensor(DType::kFloat32, {6}, 4);
  const Tensor variance = tensor("float32<6>[0.1,0.3,1,2,5,70]");
  const Tensor none = tensor("float32<0>[]");
  const Attrs format = {{"data_format", GetParam()}};
  expect_near_on_both({"FusedBatchNormV3", {x, scale, scale, none, none}, format});
  Attrs averaging = format;
  averaging.emplace("exponential_avg_factor", 0.25F);
  expect_near_on_both({"FusedBatchNorm", {x, scale, scale, mean, variance}, averaging});
  for (const bool is_training : {true, false}) {
    Attrs attrs = format;
    attrs.emplace("is_training", is_training);
    expect_near_on_both({"FusedBatchNormGradV3",
                         {random_tensor(DType::kFloat32, x.shape(), 5), x, scale, mean, variance,
                          tensor("float32<>[0]")},
                         attrs});
  }
}

TEST_P(ImageKernels, KeepAllBitsOfFloatsUnlessTf32IsAllowed) {
  const auto filled = [](const Shape& shape, float value) {
    return Tensor::of(shape, std::vector<float>(shape.num_elements(), value));
  };
  constexpr float kFine = 1 + 0x1p-14F;
  std::vector<OpTrial> trials = {{"MatMul", {filled({64, 64}, kFine), filled({64, 64}, 1)}}};
  if (convolution_obstacle().empty())
    trials.push_back(
        {"Conv2D", {filled({1, 32, 32, 32}, kFine), filled({1, 1, 32, 8}, 2)}, windows()[0]});
  for (OpTrial& trial : trials) {
    trial.expect_same_on_both();
    const float exact = trial.on_cpu()[0].values<float>()[0];
    trial.attrs.emplace(kTf32Attr, true);
    EXPECT_THAT(trial.on_gpu()[0].values<float>()[0], testing::AnyOf(exact, 64));
  }
}

TEST_P(ImageKernels, TakeMaximaThatKeepNans) {
  for (Attrs attrs : windows()) {
    attrs.emplace("ksize", in_order(1, 3, 3, 1));
    Tensor with_nan = image(DType::kFloat32);
    with_nan.mutable_values<float>()[100] = NAN;
    for (const DType dtype : kRealFloats)
      OpTrial{"MaxPool", {cast(with_nan, dtype)}, attrs}.expect_same_on_both();
    for (const Tensor& input : {image(DType::kInt8), image(DType::kFloat32, 0)})
      OpTrial{"MaxPool", {input}, attrs}.expect_same_on_both();
  }
}

TEST_P(ImageKernels, TakeMaximaOfNothingButMinusInfinity) {
  const Shape shape = image(DType::kFloat32).shape();
  const Tensor lowest = Tensor::of(shape, std::vector<float>(shape.num_elements(), -INFINITY));
  for (Attrs attrs : windows()) {
    attrs.emplace("ksize", in_order(1, 3, 3, 1));
    // The lowest finite number, as in TensorFlow.
    for (const auto& [dtype, wanted] : {std::pair(DType::kFloat16, -65504.0),
                                        {DType::kBFloat16, -0x1.fep127},
                                        {DType::kFloat32, -0x1.fffffep127},
                                        {DType::kFloat64, std::numeric_limits<double>::lowest()}}) {
      const OpTrial trial{"MaxPool", {cast(lowest, dtype)}, attrs};
      trial.expect_same_on_both();
      const Tensor got = cast(trial.on_gpu()[0], DType::kFloat64);
      EXPECT_EQ(got.values<double>()[0], wanted);
    }
  }
}

TEST_P(ImageKernels, AverageWithoutThePadding) {
  for (Attrs attrs : windows()) {
    if (attrs.contains("explicit_paddings")) continue;
    attrs.emplace("ksize", in_order(1, 3, 3, 1));
    // A library may multiply by a reciprocal: two units in the last place of the largest value.
    for (const auto& [dtype, error] : {std::pair(DType::kFloat32, 0x1p-21),
                                       {DType::kFloat64, 0x1p-50},
                                       {DType::kFloat16, 0x1p-8},
                                       {DType::kBFloat16, 0x1p-5}}) {
      const OpTrial trial{"AvgPool", {image(dtype)}, attrs};
      const Tensor got = cast(trial.on_gpu()[0], DType::kFloat64);
      const Tensor wanted = cast(trial.on_cpu()[0], DType::kFloat64);
      ASSERT_EQ(got.shape(), wanted.shape());
      for (std::int64_t i = 0; i < got.size(); ++i)
        ASSERT_NEAR(got.values<double>()[i], wanted.values<double>()[i], error);
    }
  }
}

TEST_P(ImageKernels, NormalizeByGivenStatistics) {
  for (const Tensor& x :
       {image(DType::kFloat32), image(DType::kFloat16), image(DType::kFloat32, 0)}) {
    OpTrial{"FusedBatchNormV3",
            {x, random_tensor(DType::kFloat32, {6}, 2), random_tensor(DType::kFloat32, {6}, 3),
             random_tensor(DType::kFloat32, {6}, 4), tensor("float32<6>[0,0.3,1,2,5,70]")},
            {{"is_training", false}, {"data_format", GetParam()}}}
        .expect_same_on_both();
  }
}

INSTANTIATE_TEST_SUITE_P(Formats, ImageKernels, testing::Values("NHWC", "NCHW"));

}  // namespace
}  // namespace headrace

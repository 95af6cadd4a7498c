#include <random>

#include "core/elements.h"
#include "test/ops/recorded_cases.h"
#include "test/support/helpers.h"

// The recorded cases are small. The rest here reach the vector bodies, the tiles and the threads,
// and compare with plain loops.
namespace headrace {
namespace {

TEST(CpuKernels, MatchTensorFlowWhenFed) { expect_recorded_results({.passes = "none"}, true); }
TEST(CpuKernels, MatchTensorFlowWhenFolded) {
  expect_recorded_results({.passes = "default"}, false);
}

std::vector<double> doubles(const Tensor& source) {
  const Tensor wide = cast(source, DType::kFloat64);
  return {wide.values<double>().begin(), wide.values<double>().end()};
}

/// The position in `part` of element `index` of `whole`, which `part` broadcasts to.
std::int64_t broadcast_index(const Shape& whole, const Shape& part, std::int64_t index) {
  std::int64_t position = 0;
  std::int64_t stride = 1;
  for (int back = 1; back <= part.rank(); index /= whole[whole.rank() - back++]) {
    const std::int64_t dim = part[part.rank() - back];
    position += index % whole[whole.rank() - back] % dim * stride;
    stride *= dim;
  }
  return position;
}

Shape random_shape(std::mt19937& engine) {
  constexpr std::array<std::int64_t, 10> kDims = {1, 2, 3, 4, 7, 16, 33, 70, 500, 5000};
  Shape shape;
  for (unsigned rank = 1 + engine() % 4; rank > 0; --rank) {
    const std::int64_t dim = kDims[engine() % kDims.size()];
    if (shape.num_elements() * dim <= 200'000) shape.push_back(dim);
  }
  return shape;
}

Shape with_some_ones(Shape shape, std::mt19937& engine) {
  for (std::int64_t& dim : shape) dim = engine() % 2 == 0 ? 1 : dim;
  return shape;
}

TEST(CpuKernels, BroadcastAnyShapes) {
  std::mt19937 engine(1);
  for (int round = 0; round < 150; ++round) {
    const DType dtype = std::array{DType::kFloat32, DType::kFloat16, DType::kInt16}[round % 3];
    const Shape shape = random_shape(engine);
    const Tensor a =
        random_tensor(dtype, round % 2 == 0 ? shape : with_some_ones(shape, engine), 1);
    const Tensor b = random_tensor(dtype, with_some_ones(shape, engine), 2);
    const Tensor got = run_op("Sub", {a, b});
    const std::vector<double> x = doubles(a);
    const std::vector<double> y = doubles(b);
    std::vector<double> wanted(got.size());
    for (std::int64_t i = 0; i < got.size(); ++i) {
      wanted[i] = x[broadcast_index(got.shape(), a.shape(), i)] -
                  y[broadcast_index(got.shape(), b.shape(), i)];
    }
    ASSERT_TRUE(doubles(got) == wanted) << to_string(a, 0) << " - " << to_string(b, 0);
  }
}

TEST(CpuKernels, ReduceAnyAxes) {
  std::mt19937 engine(2);
  for (int round = 0; round < 150; ++round) {
    const DType dtype = std::array{DType::kFloat32, DType::kFloat16, DType::kInt64}[round % 3];
    const Tensor input = random_tensor(dtype, random_shape(engine));
    const Shape kept = with_some_ones(input.shape(), engine);
    std::vector<int> axes;
    for (int axis = 0; axis < kept.rank(); ++axis) {
      if (kept[axis] == 1) axes.push_back(axis);
    }
    const std::vector<double> x = doubles(input);
    std::vector<double> sums(kept.num_elements(), 0);
    std::vector<double> maxima(kept.num_elements(), -99);
    for (std::int64_t i = 0; i < input.size(); ++i) {
      const std::int64_t at = broadcast_index(input.shape(), kept, i);
      sums[at] += x[i];
      maxima[at] = std::max(maxima[at], x[i]);
    }
    for (const auto& [op, wanted] : {std::pair("Sum", sums), std::pair("Max", maxima)}) {
      ASSERT_TRUE(is_exactly(run_op(op, {input, Tensor::of(axes)}, {{"keep_dims", true}}),
                             cast(Tensor::of(kept, wanted), dtype)))
          << op << " of " << to_string(input, 0) << " to " << to_string(kept);
    }
  }
}

TEST(CpuKernels, TransposeAnyAxes) {
  std::mt19937 engine(3);
  for (int round = 0; round < 60; ++round) {
    const Tensor input = random_tensor(DType::kFloat32, random_shape(engine));
    std::vector<int> order(input.rank());
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), engine);
    const Tensor got = run_op("Transpose", {input, Tensor::of(order)});
    const Dims strides = row_major_strides(input.shape());
    std::vector<float> wanted;
    for (std::int64_t i = 0; i < got.size(); ++i) {
      std::int64_t from = 0;
      for (std::int64_t axis = got.rank() - 1, rest = i; axis >= 0; rest /= got.shape()[axis--]) {
        from += rest % got.shape()[axis] * strides[order[axis]];
      }
      wanted.push_back(input.values<float>()[from]);
    }
    ASSERT_EQ(got, Tensor::of(got.shape(), wanted));
  }
}

TEST(CpuKernels, MultiplyMatricesOfSeveralTiles) {
  for (const auto [m, k, n] : {std::array<std::int64_t, 3>{257, 270, 200}, {1, 500, 450}}) {
    const Tensor a = random_tensor(DType::kFloat32, {m, k}, 1);
    const Tensor b = random_tensor(DType::kFloat32, {k, n}, 2);
    const Tensor exact = run_op("MatMul", {cast(a, DType::kComplex64), cast(b, DType::kComplex64)});
    const auto flipped = [](const Tensor& x) {
      return run_op("Transpose", {x, tensor("int32<2>[1,0]")});
    };
    for (const int flips : {0, 1, 2, 3}) {
      const bool flip_a = (flips & 1) != 0;
      const bool flip_b = (flips & 2) != 0;
      EXPECT_EQ(run_op("MatMul", {flip_a ? flipped(a) : a, flip_b ? flipped(b) : b},
                       {{"transpose_a", flip_a}, {"transpose_b", flip_b}}),
                cast(exact, DType::kFloat32));
    }
  }
}

// TensorFlow has no NCHW convolution on the CPU to record.
TEST(CpuKernels, ConvolveChannelsFirstAsChannelsLast) {
  const Tensor image = random_tensor(DType::kFloat32, {2, 19, 21, 3}, 1);
  const Tensor filter = random_tensor(DType::kFloat32, {3, 2, 3, 5}, 2);
  const auto to_nchw = [](const Tensor& x) {
    return run_op("Transpose", {x, tensor("int32<4>[0,3,1,2]")});
  };
  EXPECT_EQ(
      run_op("Conv2D", {to_nchw(image), filter},
             {{"padding", "SAME"}, {"strides", std::vector{1, 1, 2, 1}}, {"data_format", "NCHW"}}),
      to_nchw(run_op("Conv2D", {image, filter},
                     {{"padding", "SAME"}, {"strides", std::vector{1, 2, 1, 1}}})));
}

TEST(CpuKernels, CountBinsInSeveralParts) {
  std::mt19937 engine(4);
  for (const unsigned limit : {1U, 50U, 1300U, 1U << 31}) {
    std::vector<int> values(100'003);
    const Tensor weights = random_tensor(DType::kFloat32, {std::ssize(values)});
    std::vector<float> counts(1000);
    std::vector<float> sums(1000);
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = static_cast<int>(engine() % limit);
      if (values[i] >= 1000) continue;
      counts[values[i]] += 1;
      sums[values[i]] += weights.values<float>()[i];
    }
    EXPECT_EQ(
        run_op("Bincount", {Tensor::of(values), Tensor::of<int>({1000}), tensor("float32<0>[]")}),
        Tensor::of(counts));
    EXPECT_EQ(run_op("Bincount", {Tensor::of(values), Tensor::scalar(1000), weights}),
              Tensor::of(sums));
    values.back() = -3;
    EXPECT_THAT(
        error_of([&] { run_op("Bincount", {Tensor::of(values), Tensor::scalar(1000), weights}); }),
        HasSubstr("-3"));
  }
}

TEST(CpuKernels, RoundAlikeOnAnyNumberOfThreads) {
  const Tensor x = run_op("Exp", {random_tensor(DType::kFloat32, {700, 600})});
  for (const auto& [op, inputs] : std::vector<std::pair<std::string, std::vector<Tensor>>>{
           {"Sum", {x, tensor("int32<2>[0,1]")}},
           {"Mean", {x, Tensor::scalar(0)}},
           {"Sin", {run_op("Exp", {x})}},
           {"Softmax", {x}},
           {"MatMul", {x.reshaped({600, 700}), x}}}) {
    for (const int threads : {2, 7})
      EXPECT_EQ(run_op(op, inputs, {}, threads), run_op(op, inputs, {}, 1)) << op;
  }
}

template <class T>
void expect_within_ulps(const char* op, long double (*exact)(long double), double limit,
                        double ulps) {
  std::mt19937 engine(5);
  std::vector<T> inputs(20'001);
  for (T& x : inputs)
    x = static_cast<T>(std::ldexp(std::uniform_real_distribution(-limit, limit)(engine),
                                  -static_cast<int>(engine() % 12)));
  const Tensor got = run_op(op, {Tensor::of(inputs)});
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const long double wanted = exact(inputs[i]);
    const T rounded = std::abs(static_cast<T>(wanted));
    ASSERT_LE(std::abs(got.values<T>()[i] - wanted),
              ulps * (std::nextafter(rounded, T(INFINITY)) - rounded))
        << op << " of " << inputs[i];
  }
}

TEST(CpuKernels, OurOwnTranscendentalsKeepTheirStatedError) {
  const auto sigmoid = [](long double x) { return 1 / (1 + std::exp(-x)); };
  expect_within_ulps<float>("Exp", expl, 88, 1.5);
  expect_within_ulps<double>("Exp", expl, 709, 1.5);
  expect_within_ulps<float>("Tanh", tanhl, 25, 3);
  expect_within_ulps<double>("Tanh", tanhl, 25, 3);
  expect_within_ulps<float>("Sigmoid", sigmoid, 104, 3);
  expect_within_ulps<double>("Sigmoid", sigmoid, 745, 3);
}

TEST(CpuKernels, GetEdgeValuesRightAtEveryPosition) {
  for (const auto& [op, x, wanted] :
       std::vector<std::tuple<const char*, float, float>>{{"Floor", -1e-40F, -1},
                                                          {"Sqrt", INFINITY, INFINITY},
                                                          {"Sqrt", -0.0F, -0.0F},
                                                          {"Exp", -INFINITY, 0},
                                                          {"Exp", 89, INFINITY},
                                                          {"Exp", -100, 3.8e-44F},
                                                          {"Sigmoid", -INFINITY, 0},
                                                          {"Tanh", -0.0F, -0.0F},
                                                          {"Log", 1e-40F, -92.10341F},
                                                          {"Rint", 0.5, 0},
                                                          {"Rint", 1.5, 2},
                                                          {"Rint", 2.5, 2},
                                                          {"Rint", -0.5, -0.0F}}) {
    EXPECT_TRUE(is_exactly(run_op(op, {Tensor::of(std::vector(111, x))}),
                           Tensor::of(std::vector(111, wanted))))
        << op;
  }
}

TEST(CpuKernels, BroadcastAlternatingAxes) {
  EXPECT_EQ(run_op("AddV2", {tensor("float32<2,1,2,1,2,1>[1]"), tensor("float32<1,2,1,2,1,2>[1]")}),
            tensor("float32<2,2,2,2,2,2>[2]"));
}

TEST(CpuKernels, SumPastThePrecisionOfTheDType) {
  EXPECT_EQ(run_op("BiasAddGrad", {tensor("float16<4096,1>[1]")}), tensor("float16<1>[4096]"));
  EXPECT_EQ(run_op("BiasAddGrad", {tensor("float32<33554432,1>[1]")}),
            tensor("float32<1>[33554432]"));
}

TEST(CpuKernels, DivideTheLowestIntegerByMinusOne) {
  const std::vector operands = {tensor("int32<>[-2147483648]"), Tensor::scalar(-1)};
  EXPECT_EQ(run_op("Div", operands), operands[0]);
  EXPECT_EQ(run_op("FloorDiv", operands), operands[0]);
  EXPECT_EQ(run_op("FloorMod", operands), Tensor::scalar(0));
}

}  // namespace
}  // namespace headrace

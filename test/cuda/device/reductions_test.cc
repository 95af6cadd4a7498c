#include <cmath>
#include <random>

#include <fmt/ranges.h>

#include "core/dispatch.h"
#include "test/cuda/device/gpu_test.h"

namespace headrace {
namespace {

class Reductions : public GpuTest {};

/// In [0.5, 1.5), so that nothing cancels and every element counts.
Tensor positive_tensor(DType dtype, const Shape& shape) {
  std::mt19937 engine(1);
  Tensor values(DType::kFloat64, shape);
  for (double& value : values.mutable_values<double>()) value = 0.5 + 0x1p-32 * engine();
  return cast(values, dtype);
}

/// `nodes` compute `y` from `x`. The reference is the CPU, in float64.
void expect_near_float64(const std::string& nodes, DType dtype, const Shape& shape) {
  SCOPED_TRACE(fmt::format("{}{}\n{}", to_string(dtype), to_string(shape), nodes));
  const auto run = [&](const Tensor& x, const SessionOptions& options) {
    const std::string graph =
        fmt::format("x = Placeholder() dtype={}\n{}", to_string(x.dtype()), nodes);
    return Session(parse(graph), options).run({"y"}, {{"x", x}})[0];
  };
  const Tensor x = positive_tensor(dtype, shape);
  const Tensor wanted = run(cast(x, DType::kFloat64), {"none"});
  const Tensor unfused = run(x, on_gpu("none"));
  EXPECT_TRUE(is_exactly(run(x, on_gpu()), unfused));
  const Tensor got = cast(unfused, DType::kFloat64);
  ASSERT_EQ(got.shape(), wanted.shape());
  // Halves are summed in float and rounded once. A thread adds at most a few hundred floats in a
  // row, whose errors grow as the root of that.
  const double tolerance = dtype == DType::kFloat16    ? 0x1p-10
                           : dtype == DType::kBFloat16 ? 0x1p-7
                                                       : 0x1p-19;
  for (std::int64_t i = 0; i < got.size(); ++i) {
    const double exact = wanted.values<double>()[i];
    ASSERT_NEAR(got.values<double>()[i], exact, tolerance * std::abs(exact)) << "element " << i;
  }
}

std::string reducing(const std::string& op, const std::vector<int>& axes) {
  return fmt::format("axes = Const() value=int32<{}>[{}]\ny = {}(x, axes)", axes.size(),
                     fmt::join(axes, ","), op);
}

TEST_F(Reductions, OfRows) {
  for (const std::int64_t length : {1, 2, 7, 8, 33, 100, 257, 1024, 4099}) {
    for (const char* op : {"Sum", "Max"})
      expect_near_float64(reducing(op, {1}), DType::kFloat32, {37, length});
  }
  expect_near_float64(reducing("Prod", {1}), DType::kFloat32, {300, 9});
}

TEST_F(Reductions, OfLongRows) {
  for (const Shape& shape : {Shape{3, 16384}, {3, 16385}, {2, 50'002}, {1, 300'000}})
    expect_near_float64(reducing("Mean", {1}), DType::kFloat32, shape);
}

TEST_F(Reductions, OfColumns) {
  for (const Shape& shape :
       {Shape{2, 5}, {9, 1030}, {1000, 3}, {5000, 4}, {700, 132}, {40'000, 2}}) {
    for (const char* op : {"Sum", "Min"})
      expect_near_float64(reducing(op, {0}), DType::kFloat32, shape);
  }
}

TEST_F(Reductions, OfEachSetOfAxes) {
  for (unsigned mask = 1; mask < 32; ++mask) {
    std::vector<int> axes;
    for (int axis = 0; axis < 5; ++axis) {
      if ((mask >> axis & 1) != 0) axes.push_back(axis);
    }
    expect_near_float64(reducing("Sum", axes), DType::kFloat32, {3, 5, 1, 6, 4});
  }
}

TEST_F(Reductions, OfHalvesAreSummedInFloat) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16}) {
    expect_near_float64(reducing("Sum", {1}), dtype, {3, 20'000});
    expect_near_float64(reducing("Mean", {0}), dtype, {9000, 8});
  }
}

TEST_F(Reductions, BiasAddGradForFewAndManyChannels) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat16}) {
    for (const std::int64_t channels : {1, 4, 33}) {
      expect_near_float64("y = BiasAddGrad(x)", dtype, {4, 24, 25, channels});
      expect_near_float64("y = BiasAddGrad(x) data_format=\"NCHW\"", dtype, {4, channels, 24, 25});
      expect_near_float64("y = BiasAddGrad(x) data_format=\"NCHW\"", dtype, {1, channels, 24, 25});
      expect_near_float64("y = BiasAddGrad(x)", dtype, {1, channels});
    }
  }
}

TEST_F(Reductions, SoftmaxOfShortAndLongRows) {
  for (const Shape& shape : {Shape{70, 10}, {5, 1000}, {2, 20'000}})
    expect_near_float64("y = Softmax(x)", DType::kFloat32, shape);
}

TEST_F(Reductions, FusedWithWhatComesBeforeAndAfter) {
  for (const Shape& shape : {Shape{70, 10}, {5, 1000}, {2, 20'000}}) {
    expect_near_float64(R"(axes = Const() value=int32<1>[-1]
squares = Square(x)
mean = Mean(squares, axes) keep_dims=true
scale = Rsqrt(mean)
y = Mul(x, scale))",
                        DType::kFloat32, shape);
  }
}

}  // namespace
}  // namespace headrace

#include <cmath>
#include <numeric>

#include "test/cuda/device/op_trial.h"

namespace headrace {
namespace {

constexpr std::array kOneOfEachSize = {DType::kInt8, DType::kFloat16, DType::kFloat32,
                                       DType::kInt64, DType::kComplex128};

void expect_transposes(DType dtype, const Shape& shape, const std::vector<std::int32_t>& order) {
  OpTrial{"Transpose", {random_tensor(dtype, shape), Tensor::of(order)}, {}, {1}}
      .expect_same_on_both();
}

using ArrayKernels = GpuTest;

TEST_F(ArrayKernels, TransposeInTilesAndInWords) {
  for (const DType dtype : kOneOfEachSize) {
    expect_transposes(dtype, {70, 33}, {1, 0});
    expect_transposes(dtype, {100, 3}, {1, 0});
    for (const int row : {3, 6, 16}) expect_transposes(dtype, {5, 7, row}, {1, 0, 2});
  }
  expect_transposes(DType::kFloat32, {3, 0, 2}, {2, 0, 1});
  expect_transposes(DType::kFloat32, {}, {});
}

TEST_F(ArrayKernels, TransposeByAnyPermutation) {
  std::vector<std::int32_t> order = {0, 1, 2, 3};
  do {
    expect_transposes(DType::kFloat32, {2, 9, 3, 34}, order);
  } while (std::ranges::next_permutation(order).found);
  for (const int rank : {8, 9}) {
    order.resize(rank);
    std::iota(order.rbegin(), order.rend(), 0);
    expect_transposes(DType::kFloat32, Shape(Dims::filled(rank, 2)), order);
  }
}

TEST_F(ArrayKernels, JoinPartsOfAnyWidthAndNumber) {
  for (const DType dtype : kOneOfEachSize) {
    for (const int width : {0, 3, 6, 48}) {
      OpTrial{"ConcatV2",
              {random_tensor(dtype, {9, 32}), random_tensor(dtype, {9, width}, 2),
               random_tensor(dtype, {9, 16}, 3), Tensor::scalar(-1)},
              {},
              {3}}
          .expect_same_on_both();
    }
  }
  std::vector<Tensor> parts(70);
  for (unsigned seed = 0; Tensor & part : parts)
    part = random_tensor(DType::kFloat32, {3, 4}, ++seed);
  for (const int axis : {0, 1, 2}) OpTrial{"Pack", parts, {{"axis", axis}}}.expect_same_on_both();
}

TEST_F(ArrayKernels, FillToTheLastElement) {
  for (const DType dtype : kOneOfEachSize) {
    for (const int size : {0, 1, 5003}) {
      OpTrial{"Fill", {Tensor::of<std::int32_t>({size}), cast(Tensor::scalar(-3), dtype)}, {}, {0}}
          .expect_same_on_both();
      for (const char* op : {"ZerosLike", "OnesLike"})
        OpTrial{op, {random_tensor(dtype, {size})}}.expect_same_on_both();
    }
  }
}

TEST_F(ArrayKernels, FindTheFirstExtremeAlongAnyAxis) {
  for (const char* op : {"ArgMax", "ArgMin"}) {
    for (const Shape& shape :
         {Shape{300, 3, 1}, {3, 200, 1}, {1, 20011, 1}, {2, 300, 37}, {5, 9, 3}, {0, 2, 2}}) {
      Tensor values = random_tensor(DType::kFloat32, shape);
      OpTrial{op, {values, Tensor::scalar(1)}, {}, {1}}.expect_same_on_both();
      if (values.size() == 0) continue;
      values.mutable_values<float>().front() = NAN;
      values.mutable_values<float>().back() = op == std::string("ArgMax") ? 9 : -9;
      OpTrial{op, {values, Tensor::scalar(1)}, {}, {1}}.expect_same_on_both();
    }
    OpTrial{op, {tensor("float32<3,2>[nan,nan,nan,-inf,nan,inf]"), Tensor::scalar(1)}, {}, {1}}
        .expect_same_on_both();
    for (const DType dtype :
         {DType::kBFloat16, DType::kFloat64, DType::kInt8, DType::kUInt64, DType::kBool}) {
      OpTrial{op,
              {random_tensor(dtype, {4, 50}), Tensor::scalar(-1)},
              {{"output_type", DType::kInt32}},
              {1}}
          .expect_same_on_both();
    }
  }
}

}  // namespace
}  // namespace headrace

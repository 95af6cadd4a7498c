#include "test/cuda/device/op_trial.h"

// Scans, and the ops that change a part of a tensor.
namespace headrace {
namespace {

using Scans = GpuTest;

// The random values are eighths, so that their sums are exact in any order.
TEST_F(Scans, SumLinesOfAnyLength) {
  for (const Shape& shape : {Shape{3, 5, 1}, {3, 70, 1}, {1, 4200, 1}, {2, 300, 3}, {2, 0, 3}}) {
    for (const bool is_reverse : {false, true}) {
      for (const bool is_exclusive : {false, true}) {
        if (is_abridged() && shape[1] > 1000 && is_reverse != is_exclusive) continue;
        OpTrial{"Cumsum",
                {random_tensor(DType::kFloat32, shape), Tensor::scalar(1)},
                {{"reverse", is_reverse}, {"exclusive", is_exclusive}},
                {1}}
            .expect_same_on_both();
      }
    }
  }
  OpTrial{"Cumsum", {random_tensor(DType::kFloat32, {17000, 2}), Tensor::scalar(0)}, {}, {1}}
      .expect_same_on_both();
}

TEST_F(Scans, WidenHalvesAndWrapIntegers) {
  for (const DType dtype : {DType::kFloat16, DType::kInt8, DType::kInt64}) {
    OpTrial{"Cumsum", {random_tensor(dtype, {300, 2}), Tensor::scalar(0)}, {}, {1}}
        .expect_same_on_both();
  }
  OpTrial{"Cumprod", {tensor("int32<2,40>[-3]"), Tensor::scalar(-1)}, {{"exclusive", true}}, {1}}
      .expect_same_on_both();
  OpTrial{"Cumprod", {random_tensor(DType::kFloat64, {6, 4}), Tensor::scalar(0)}, {}, {1}}
      .expect_same_on_both();
}

using Updates = GpuTest;

TEST_F(Updates, ClampTheStartsOfABlock) {
  for (const char* starts : {"int32<3>[1,2,3]", "int32<3>[-4,99,0]"}) {
    for (const Shape& block : {Shape{3, 1, 8}, {2, 3, 4}, {3, 6, 8}, {0, 1, 1}}) {
      OpTrial{"XlaDynamicUpdateSlice",
              {random_tensor(DType::kFloat32, {3, 6, 8}), random_tensor(DType::kFloat32, block, 2),
               tensor(starts)}}
          .expect_same_on_both();
    }
  }
}

TEST_F(Updates, WriteToStridedSlices) {
  const Tensor whole = random_tensor(DType::kFloat32, {5, 8});
  const auto expect_slice = [&](const char* begin, const char* end, const char* strides,
                                const Shape& shape) {
    const Tensor value = random_tensor(DType::kFloat32, shape, 2);
    OpTrial{"TensorStridedSliceUpdate",
            {whole, tensor(begin), tensor(end), tensor(strides), value},
            {},
            {1, 2, 3}}
        .expect_same_on_both();
    if (shape.rank() < 2) return;
    OpTrial{"StridedSliceGrad",
            {tensor("int32<2>[5,8]"), tensor(begin), tensor(end), tensor(strides), value},
            {},
            {0, 1, 2, 3}}
        .expect_same_on_both();
  };
  expect_slice("int32<2>[4,4]", "int32<2>[0,8]", "int32<2>[-2,1]", {2, 4});
  expect_slice("int32<2>[1,7]", "int32<2>[4,0]", "int32<2>[1,-3]", {3, 3});
  expect_slice("int32<2>[1,2]", "int32<2>[4,6]", "int32<2>[1,1]", {4});
  expect_slice("int32<2>[1,0]", "int32<2>[4,8]", "int32<2>[1,1]", {});
  // Nine axes that do not join.
  OpTrial{"TensorStridedSliceUpdate",
          {random_tensor(DType::kFloat32, Shape(Dims::filled(9, 3))), tensor("int32<9>[1]"),
           tensor("int32<9>[3]"), tensor("int32<9>[1]"),
           random_tensor(DType::kFloat32, Shape(Dims::filled(9, 2)), 2)},
          {},
          {1, 2, 3}}
      .expect_same_on_both();
}

TEST_F(Updates, LeaveAnInputAloneThatIsReadAgain) {
  expect_as_on_cpu(R"(
x = Placeholder() dtype=float32
row = Placeholder() dtype=float32
starts = Placeholder() dtype=int32
cache = Neg(x)
once = XlaDynamicUpdateSlice(cache, row, starts)
others = Neg(starts)
twice = XlaDynamicUpdateSlice(once, row, others)
y = Sub(twice, cache)
fed = XlaDynamicUpdateSlice(x, row, starts)
z = Sub(fed, x)
)",
                   {"y", "z"},
                   {{"x", {DType::kFloat32, {4, 8}}},
                    {"row", {DType::kFloat32, {1, 8}}},
                    {"starts", {DType::kInt32, {2}}}});
}

TEST_F(Updates, KeepACacheInAVariable) {
  expect_as_on_cpu(R"(
row = Placeholder() dtype=float32
cache = VarHandleOp() dtype=float32 shared_name="cache"
zeros = Const() value=float32<4,8>[0]
init = AssignVariableOp(cache, zeros)
before = ReadVariableOp(cache) dtype=float32
begin = Const() value=int32<1>[2]
end = Const() value=int32<1>[3]
step = Const() value=int32<1>[1]
write = ResourceStridedSliceAssign(cache, begin, end, step, row, ^before)
picks = Const() value=int32<3>[2,0,2]
after = ResourceGather(cache, picks, ^write) dtype=float32
)",
                   {"before", "after"}, {{"row", {DType::kFloat32, {1, 8}}}}, {"init"});
}

TEST_F(Updates, ScatterInTheOrderOfTheRows) {
  // Sevenths round, so that the order of a sum shows.
  const auto sevenths = [](const Shape& shape) {
    return run_op("RealDiv", {random_tensor(DType::kFloat32, shape), Tensor::scalar(7.0F)});
  };
  const Tensor indices = random_tensor(DType::kInt32, {40, 2});  // some are out of range
  const Attrs ignoring = {{"bad_indices_policy", "IGNORE"}};
  for (const int width : {1, 36}) {
    const Tensor updates = sevenths({40, width});
    for (const char* op : {"TensorScatterUpdate", "TensorScatterAdd"})
      OpTrial{op, {sevenths({3, 2, width}), indices, updates}, ignoring}.expect_same_on_both();
    OpTrial{"ScatterNd", {indices, updates, Tensor::of<std::int32_t>({3, 2, width})}, ignoring, {2}}
        .expect_same_on_both();
  }
  OpTrial{"UnsortedSegmentSum",
          {random_tensor(DType::kInt64, {8, 2, 3}), random_tensor(DType::kInt32, {8, 2}),
           Tensor::scalar(5)},
          {},
          {2}}
      .expect_same_on_both();
}

TEST_F(Updates, RefuseIndicesOutOfRange) {
  const Session session(parse(R"(
x = Placeholder() dtype=float32
indices = Placeholder() dtype=int32
update = Const() value=float32<1>[1]
y = TensorScatterUpdate(x, indices, update)
)"),
                        on_gpu());
  for (const char* indices : {"int32<1,1>[-1]", "int32<1,1>[3]"}) {
    EXPECT_THAT(error_of([&] {
                  session.run({"y"},
                              {{"x", tensor("float32<3>[0]")}, {"indices", tensor(indices)}});
                }),
                AllOf(HasSubstr("node 'y'"), HasSubstr("out of range")));
  }
}

}  // namespace
}  // namespace headrace

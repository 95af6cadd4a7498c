#include "test/cuda/device/gpu_test.h"

// Each kind of kernel on small, ragged shapes: few enough to run under compute-sanitizer.
namespace headrace {
namespace {

class Sanitized : public GpuTest {};

TEST_F(Sanitized, ElementwiseWithTailsAndBroadcasts) {
  expect_as_on_cpu(R"(
x = Placeholder() dtype=float32
row = Placeholder() dtype=float32
floor = Floor(x)
sum = AddV2(floor, row)
less = Less(sum, x)
half = Cast(sum) DstT=float16)",
                   {"floor", "less", "half"},
                   {{"x", {DType::kFloat32, {37, 29}}}, {"row", {DType::kFloat32, {29}}}});
}

TEST_F(Sanitized, ReductionsThroughSharedMemory) {
  for (const Shape& shape : {Shape{5, 1001}, {301, 12}, {2, 20'001}, {5003, 4}}) {
    expect_as_on_cpu(R"(
x = Placeholder() dtype=float32
down = Const() value=int32<1>[0]
across = Const() value=int32<1>[1]
columns = Sum(x, down)
rows = Sum(x, across) keep_dims=true
centered = Sub(x, rows))",
                     {"columns", "centered"}, {{"x", {DType::kFloat32, shape}}});
  }
}

TEST_F(Sanitized, HistogramsInSharedMemory) {
  expect_as_on_cpu(R"(
x = Placeholder() dtype=int32
values = Abs(x)
size = Const() value=int32<>[3]
none = Const() value=int32<0>[]
counts = Bincount(values, size, none)
sums = Bincount(values, size, x))",
                   {"counts", "sums"}, {{"x", {DType::kInt32, {9003}}}});
}

TEST_F(Sanitized, VariableUpdates) {
  expect_as_on_cpu(R"(
x = Placeholder() dtype=float32
v = VariableV2() dtype=float32 shape=<1027>
ones = Const() value=float32<1027>[1]
init = Assign(v, ones)
negated = Neg(x)
step = AssignAdd(v, negated))",
                   {"step"}, {{"x", {DType::kFloat32, {1027}}}}, {"init"});
}

}  // namespace
}  // namespace headrace

#include <fmt/format.h>

#include "test/cuda/device/gpu_test.h"

namespace headrace {
namespace {

class LargeTensors : public GpuTest {};

/// A table of sums, made on the device, of which only a few elements or totals come back.
void expect_right_table(std::int64_t rows, std::int64_t columns) {
  const Module module = parse(fmt::format(R"(
a = Placeholder() dtype=int8
b = Placeholder() dtype=int8
table = AddV2(a, b)
negated = Neg(table)
begin = Const() value=int64<2>[{},0]
size = Const() value=int64<2>[1,-1]
last_row = Slice(negated, begin, size)
down = Const() value=int32<1>[0]
across = Const() value=int32<1>[1]
both = Const() value=int32<2>[0,1]
of_columns = Max(table, down)
of_rows = Max(table, across)
of_all = Max(table, both))",
                                          rows - 1));
  // The largest elements are the last, which an index that wraps does not reach.
  const auto rising_at_end = [](std::int64_t count, int added) {
    Tensor values(DType::kInt8, {count});
    for (std::int64_t i = 0; std::int8_t& value : values.mutable_values<std::int8_t>()) {
      value = static_cast<std::int8_t>((i == count - 1 ? 50 : i % 47) + added);
      ++i;
    }
    return values;
  };
  for (const char* passes : {"none", "default"}) {
    const std::vector<Tensor> got = Session(module, on_gpu(passes))
                                        .run({"last_row", "of_columns", "of_rows", "of_all"},
                                             {{"a", rising_at_end(rows, 0).reshaped({rows, 1})},
                                              {"b", rising_at_end(columns, 0)}});
    EXPECT_EQ(got[0].reshaped({columns}), run_op("Neg", {rising_at_end(columns, 50)})) << passes;
    EXPECT_EQ(got[1], rising_at_end(columns, 50)) << passes;
    EXPECT_EQ(got[2], rising_at_end(rows, 50)) << passes;
    EXPECT_EQ(got[3], Tensor::scalar(std::int8_t{100})) << passes;
  }
}

TEST_F(LargeTensors, TheSameGraphIsRightWhenSmall) { expect_right_table(67, 131); }

TEST_F(LargeTensors, AreIndexedPastTwoToThe31AndThe32) {
  if (emulator()) GTEST_SKIP() << "it would take the emulator hours";
  expect_right_table(65'539, 32'771);
  expect_right_table(65'539, 65'552);
}

TEST_F(LargeTensors, AreSlicedWithWideIndices) {
  if (!emulator()) GTEST_SKIP() << "it needs the emulator's sparse memory";
  constexpr std::int64_t kRows = 5;
  constexpr std::int64_t kLength = (std::int64_t{1} << 30) + 16;
  auto* memory = static_cast<std::int8_t*>(emulator()->map_pinned(kRows * kLength));
  for (int row = 0; row < kRows; ++row)
    memory[(row + 1) * kLength - 1] = static_cast<std::int8_t>(row + 1);
  const Tensor x = gpu().borrow(DType::kInt8, {kRows, kLength}, memory, 0, nullptr);
  const Session session(parse(fmt::format(R"(
x = Placeholder() dtype=int8 shape=<{},{}>
begin = Const() value=int64<2>[0,{}]
size = Const() value=int64<2>[-1,-1]
ends = Slice(x, begin, size)
down = Const() value=int32<1>[0]
across = Const() value=int32<1>[1]
of_columns = Sum(ends, down)
of_rows = Sum(ends, across))",
                                          kRows, kLength, kLength - 2)),
                        on_gpu());
  EXPECT_EQ(session.run({"ends"}, {{"x", x}})[0], tensor("int8<5,2>[0,1,0,2,0,3,0,4,0,5]"));
  EXPECT_EQ(session.run({"of_columns"}, {{"x", x}})[0], tensor("int8<2>[0,15]"));
  EXPECT_EQ(session.run({"of_rows"}, {{"x", x}})[0], tensor("int8<5>[1,2,3,4,5]"));
}

}  // namespace
}  // namespace headrace

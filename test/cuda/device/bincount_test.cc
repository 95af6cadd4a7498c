#include <cmath>
#include <random>

#include "test/cuda/device/op_trial.h"

namespace headrace {
namespace {

Tensor values_below(std::int64_t limit, int count, int hot_percent = 0) {
  std::mt19937 engine(count);
  std::vector<std::int32_t> values(count);
  for (std::int32_t& value : values)
    value = std::cmp_less(engine() % 100, hot_percent)
                ? 7
                : static_cast<std::int32_t>(engine() % limit);
  return Tensor::of(values);
}

OpTrial bincount(const Tensor& values, std::int32_t size, const Tensor& weights) {
  return {"Bincount", {values, Tensor::of<std::int32_t>({size}), weights}, {}, {1}};
}

using BincountKernel = GpuTest;

TEST_F(BincountKernel, CountsAndWeighsInSharedAndInGlobalMemory) {
  for (const DType dtype : {DType::kInt32, DType::kInt64, DType::kFloat32, DType::kFloat64}) {
    // Shared memory holds 6,000 counters of 64 bits, or 12,000 of 32.
    for (const int size : {0, 1000, 6000, 6001, 12000, 12001}) {
      const Tensor values = values_below(size + 100, 9003, 30);
      bincount(values, size, Tensor(dtype, {0})).expect_same_on_both();
      bincount(values, size, random_tensor(dtype, values.shape())).expect_same_on_both();
    }
  }
}

TEST_F(BincountKernel, TakesOneHotBinValuesOutOfRangeAndNoValues) {
  for (const Tensor& values :
       {values_below(1, 32768, 100), values_below(1U << 31, 32768), values_below(1, 0)})
    bincount(values, 5000, Tensor(DType::kInt32, {0})).expect_same_on_both();
}

TEST_F(BincountKernel, CountsMoreValuesThanItsThreadsTakeAtOnce) {
  const Tensor values = values_below(1100, is_abridged() ? 100'003 : 3'000'003, 10);
  bincount(values, 1000, Tensor(DType::kInt32, {0})).expect_same_on_both();
}

TEST_F(BincountKernel, KeepsWeightsOfAnyMagnitudeAndThoseThatAreNotFinite) {
  const Tensor values = tensor("int32<14>[0,1,2,2,3,3,4,4,5,5,6,6,7,7]");
  bincount(
      values, 9,
      tensor("float64<14>[5e-324,1.7e308,0.1,0.2,inf,1,-inf,-inf,inf,-inf,nan,1,1.7e308,1.7e308]"))
      .expect_same_on_both();
  bincount(values, 9,
           tensor("float32<14>[1e-45,3e38,0.1,0.2,inf,1,-inf,-inf,inf,-inf,nan,1,3e38,3e38]"))
      .expect_same_on_both();
}

TEST_F(BincountKernel, SumsFloatsWithOneRoundingInAnyOrder) {
  std::mt19937 engine(1);
  std::vector<float> weights(20000);
  double sum = 0;  // exact, since the weights span fewer than 53 bits
  for (float& weight : weights) {
    weight = std::ldexp(static_cast<float>(engine() % (1 << 24)) - 0x1p23F,
                        -static_cast<int>(engine() % 12));
    sum += weight;
  }
  const Tensor zeros = Tensor::zeros(DType::kInt32, {std::ssize(weights)});
  for (int round = 0; round < 2; ++round) {
    std::ranges::shuffle(weights, engine);
    EXPECT_EQ(bincount(zeros, 1, Tensor::of(weights)).on_gpu()[0].item<float>(),
              static_cast<float>(sum));
  }
}

TEST_F(BincountKernel, RejectsANegativeValueAndThenCountsAgain) {
  for (const std::string size : {"0", "3", "20000"}) {
    const Session session(
        parse("x = Placeholder() dtype=int32\nsize = Const() value=int32<>[" + size +
              "]\nnone = Const() value=int32<0>[]\nbins = Bincount(x, size, none)"),
        {.device = "cuda"});
    const Tensor good = tensor("int32<5>[1,2,2,0,2]");
    EXPECT_THAT(error_of([&] { session.run({"bins"}, {{"x", tensor("int32<5>[1,2,2,0,-1]")}}); },
                         ErrorCode::kInvalidArgument),
                AllOf(HasSubstr("bins"), HasSubstr("negative")));
    EXPECT_EQ(session.run({"bins"}, {{"x", good}}),
              bincount(good, std::stoi(size), tensor("int32<0>[]")).on_cpu());
  }
}

}  // namespace
}  // namespace headrace

#include "test/cuda/device/near_results.h"

namespace headrace {
namespace {

using AxisList = std::vector<int>;
using StepNames = std::vector<std::string>;

Tensor random_floats(const Shape& shape, unsigned seed) {
  return random_tensor(DType::kFloat32, shape, seed);
}

/// On heads that lie as [batch, position, head, feature].
OpTrial attention_trial(const Shape& queries, int keys, int width, const StepNames& steps,
                        const std::vector<Tensor>& operands) {
  OpTrial trial{
      "_Attention",
      {random_floats(queries, 1), random_floats({queries[0], keys, queries[2], queries[3]}, 2),
       random_floats({queries[0], keys, queries[2], width}, 3)},
      {{"query_axes", AxisList{0, 2, 1, 3}},
       {"key_axes", AxisList{0, 2, 3, 1}},
       {"value_axes", AxisList{0, 2, 1, 3}},
       {"result_axes", AxisList{0, 2, 1, 3}},
       {"steps", steps}}};
  trial.inputs.insert(trial.inputs.end(), operands.begin(), operands.end());
  return trial;
}

using FusedProducts = GpuTest;

TEST_F(FusedProducts, AttendToShortAndLongSequences) {
  // One query, several that share a block, features that are no packs, and too many keys for one
  // kernel.
  const std::vector<std::tuple<Shape, int, int>> cases = {
      {{1, 1, 2, 40}, 300, 12},
      {{2, is_abridged() ? 5 : 135, 2, 8}, 37, 8},
      {{1, 3, 2, 7}, 5, 3},
      {{1, 2, 2, 4}, 2049, 4},
      {{2, 2, 2, 4}, 2049, 4}};
  for (const auto& [queries, keys, width] : cases) {
    expect_near_on_both(
        attention_trial(queries, keys, width, {"Mul", "AddV2", "Softmax"},
                        {Tensor::scalar(0.125F), random_floats({queries[0], 1, 1, keys}, 4)}),
        1e-4);
  }
}

TEST_F(FusedProducts, AttendWithEveryStep) {
  const Tensor hides_a_row =
      tensor("bool<3,4>[true,false,true,true,false,false,false,false,true,true,true,false]");
  const std::vector operands = {Tensor::scalar(4.0F), random_floats({2, 1, 4}, 5), hides_a_row,
                                Tensor::scalar(-INFINITY)};
  StepNames steps = {"RealDiv", "Sub", "KeepIf", "Softmax"};
  expect_near_on_both(attention_trial({1, 3, 2, 8}, 4, 4, steps, operands));
  steps.insert(steps.end(), {"ReplaceNan", "ReplaceIf"});
  OpTrial guarded = attention_trial({1, 3, 2, 8}, 4, 4, steps, operands);
  guarded.inputs.insert(
      guarded.inputs.end(),
      {Tensor::scalar(0.0F), tensor("bool<4>[false,true,false,false]"), random_floats({3, 1}, 6)});
  expect_near_on_both(guarded);
  attention_trial({1, 3, 2, 8}, 0, 4, {"Softmax"}, {}).expect_same_on_both();
}

TEST_F(FusedProducts, ReadAndWriteThroughTransposes) {
  for (const int batch : {1, 2}) {
    for (const int rows : {1, 3}) {
      for (const AxisList& result : {AxisList{0, 1, 2, 3}, {0, 2, 1, 3}, {2, 1, 0, 3}}) {
        expect_near_on_both(
            {"_Product",
             {random_floats({batch, rows, 4, 5}, 1), random_floats({batch, 6, 4, 5}, 2)},
             {{"a_axes", AxisList{0, 2, 1, 3}},
              {"b_axes", AxisList{0, 2, 3, 1}},
              {"result_axes", result}}},
            0);
      }
    }
  }
}

TEST_F(FusedProducts, AddABiasAndActivateWithoutLosingNans) {
  // The stand-in has no algorithm for 5 columns, and for a depth of 7 one that loses NaNs.
  for (const auto& [depth, columns] : {std::pair(8, 6), {7, 6}, {8, 5}}) {
    for (const std::string activation : {"None", "Relu", "Gelu"}) {
      for (const DType dtype : {DType::kFloat32, DType::kFloat16}) {
        Tensor x = random_floats({2, 3, depth}, 1);
        x.mutable_values<float>()[1] = NAN;
        const bool is_flipped = dtype == DType::kFloat16;
        const OpTrial trial{
            "_Product",
            {cast(x, dtype),
             random_tensor(dtype, is_flipped ? Shape{columns, depth} : Shape{depth, columns}, 2),
             random_tensor(dtype, {columns}, 3)},
            {{"a_axes", AxisList{0, 1, 2}},
             {"b_axes", is_flipped ? AxisList{1, 0} : AxisList{0, 1}},
             {"result_axes", AxisList{0, 1, 2}},
             {"activation", activation},
             {"_tf32", true}}};
        const long launches = emulator() ? emulator()->launches.load() : 0;
        EXPECT_TRUE(is_near_result(trial.on_gpu()[0], trial.on_cpu()[0], 2e-3)) << activation;
        if (!emulator()) continue;
        const bool needs_a_kernel = columns == 5 || (depth == 7 && activation == "Relu");
        EXPECT_EQ(emulator()->launches > launches, needs_a_kernel) << activation;
      }
    }
  }
}

TEST_F(FusedProducts, RunALayerOfAnEncoder) {
  const Module module = parse(R"(
x = Placeholder() dtype=float32 shape=<1,?,2,4>
w = Placeholder() dtype=float32 shape=<4,6>
b = Placeholder() dtype=float32 shape=<6>
heads_first = Const() value=int32<4>[0,2,1,3]
heads = Transpose(x, heads_first)
scores = BatchMatMulV2(heads, heads) adj_y=true
weights = Softmax(scores)
mixed = BatchMatMulV2(weights, heads)
joined = Transpose(mixed, heads_first)
product = BatchMatMulV2(joined, w)
biased = BiasAdd(product, b)
y = Relu(biased))");
  const std::map<std::string, Tensor> feeds = {{"x", random_floats({1, 5, 2, 4}, 1)},
                                               {"w", random_floats({4, 6}, 2)},
                                               {"b", random_floats({6}, 3)}};
  const Tensor unfused = Session(module, on_gpu("none")).run({"y"}, feeds)[0];
  EXPECT_TRUE(is_exactly(Session(module, on_gpu()).run({"y"}, feeds)[0], unfused));
  const Session fast(module, on_gpu("fast"));
  const long launches = emulator() ? emulator()->launches.load() : 0;
  EXPECT_TRUE(is_near_result(fast.run({"y"}, feeds)[0], unfused, 5e-3));
  if (emulator()) {
    EXPECT_EQ(emulator()->launches - launches, 1);
  }
}

}  // namespace
}  // namespace headrace

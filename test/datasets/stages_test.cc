#include "test/datasets/stage_fixture.h"

// The sequences with errors in them are those that TensorFlow 2.21 gives, unless a test says not.
namespace headrace {
namespace {

class Stages : public StageFixture {
 protected:
  Expr bad(int stop = 6, int at = 2) { return failing_at(range(stop), at); }
  /// [], [1], [2,2] and so on.
  Expr ragged(int stop) {
    return calling("Map", range(stop),
                   [](Expr x) { return x.builder().op("Fill", {x.builder().op("Pack", {x}), x}); });
  }
  static Expr tens(Expr x, Expr ones) {
    return calling("Map", ones, [&](Expr y) { return 10 * x + y; });
  }
  static Expr padded(Expr input, int size, const std::string& shape, const std::string& value,
                     bool drops = false) {
    return stage("PaddedBatchV2", input, {size, tensor(shape), tensor(value), drops},
                 {{"N", 1}, {"Toutput_types", std::vector{tensor(value).dtype()}}});
  }
};

TEST_F(Stages, Skip) {
  EXPECT_EQ(values(stage("Skip", range(12), {9})), "9 10 11");
  EXPECT_EQ(values(stage("Skip", range(3), {5})), "");
  EXPECT_EQ(values(stage("Skip", never_yields(), {-1})), "");
  EXPECT_EQ(values(stage("Skip", bad(), {1})), "1 E 3 4 5");
  EXPECT_EQ(values(stage("Skip", bad(), {4})), "E");
}

TEST_F(Stages, Shard) {
  EXPECT_EQ(values(stage("Shard", range(30), {7, 1})), "1 8 15 22 29");
  EXPECT_EQ(values(stage("Shard", slices("int64<3,2>[1,2,3,4,5,6]"), {2, 0})), "[1,2] [5,6]");
  EXPECT_EQ(values(stage("Shard", bad(9), {3, 0})), "0 E 5 8");
  EXPECT_EQ(values(stage("Shard", bad(9), {3, 2})), "E 3 6");
  EXPECT_EQ(values(stage("Shard", bad(9, 4), {3, 0})), "0 3 E 7");
  const Attrs all = {{"require_non_empty", true}};
  EXPECT_EQ(values(stage("Shard", range(8), {3, 1}, all)), "1 4 7");
  EXPECT_THAT(first_error(stage("Shard", range(2), {3, 1}, all)), HasSubstr("too few elements"));
  EXPECT_THAT(first_error(stage("Shard", range(2), {0, 0})), HasSubstr("must be positive"));
  EXPECT_THAT(first_error(stage("Shard", range(2), {2, 2})), HasSubstr("from 0 to 1, not 2"));
}

TEST_F(Stages, ZipKeepsItsInputsInStep) {
  EXPECT_EQ(values(stage("Zip", range(9), {slices("string<2>[\"a\",\"b\"]")})), "(0,a) (1,b)");
  EXPECT_EQ(values(stage("Zip", bad(4), {range(6)})), "(0,0) (1,1) E (3,3)");
  EXPECT_EQ(values(stage("Zip", range(6), {bad(4)})), "(0,0) (1,1) E (3,3)");
  EXPECT_EQ(values(stage("Zip", range(2), {bad()})), "(0,0) (1,1)");
  EXPECT_EQ(values(stage("Zip", bad(), {range(2)})), "(0,0) (1,1) E");
  const Expr uneven = stage("Unbatch", ragged(4));
  EXPECT_EQ(values(stage("Zip", range(9), {uneven})), "(0,1) (1,2) (2,2) (3,3) (4,3) (5,3)");
}

TEST_F(Stages, AFilterMayFeedAnotherFilterAndAZip) {
  const Expr odd = calling("Filter", range(8), [](Expr x) { return x % 2 == 1; });
  const Expr large = calling("Filter", odd, [](Expr x) { return x > 3; });
  EXPECT_EQ(values(stage("Zip", odd, {large})), "(1,5) (3,7)");
}

TEST_F(Stages, Concatenate) {
  EXPECT_EQ(values(stage("Concatenate", bad(4), {range(2)})), "0 1 E 3 0 1");
  EXPECT_EQ(values(stage("Concatenate", range(0), {ragged(3)})), "[] [1] [2,2]");
}

TEST_F(Stages, TakeWhile) {
  EXPECT_EQ(values(calling("TakeWhile", bad(), [](Expr x) { return x != 4; })), "0 1 E 3");
  EXPECT_EQ(
      values(calling("ExperimentalTakeWhile", range(4), [](Expr x) { return 1 / (x - 2) < 5; })),
      "0 1 E 3");
}

TEST_F(Stages, ScanKeepsItsStateOverAnError) {
  const auto sum = builder.function(
      "sum", {{DType::kInt64}, {DType::kInt64}},
      [](Builder& /*in*/, const std::vector<Expr>& x) { return std::vector{x[0] + x[1], x[0]}; });
  const Attrs attrs = {
      {"f", sum.function}, {"Tstate", std::vector{DType::kInt64}}, {"Targuments", Attr::List()}};
  EXPECT_EQ(values(stage("Scan", bad(), {100}, attrs)), "100 100 E 101 104 108");
}

TEST_F(Stages, PaddedBatch) {
  EXPECT_EQ(values(padded(ragged(5), 3, "int64<1>[-1]", "int64<>[9]")),
            "[9,9,1,9,2,2] [3,3,3,9,4,4,4,4]");
  EXPECT_EQ(values(padded(ragged(3), 2, "int64<1>[2]", "int64<>[9]", true)), "[9,9,1,9]");
  EXPECT_EQ(values(padded(bad(8, 1), 3, "int64<0>[]", "int64<>[0]")), "E [2,3,4] [5,6,7]");
  EXPECT_EQ(
      values(padded(slices("string<1,2,1>[\"a\",\"b\"]"), 2, "int64<2>[3,2]", "string<>[\"_\"]")),
      "[a,_,b,_,_,_]");
  const auto refusal = [&](int size, const char* shape, const char* value) {
    return first_error(padded(ragged(3), size, shape, value));
  };
  EXPECT_THAT(refusal(2, "int64<1>[1]", "int64<>[0]"), HasSubstr("cannot pad shape [2] to [1]"));
  EXPECT_THAT(refusal(2, "int64<2>[-1]", "int64<>[0]"), HasSubstr("to [?,?]"));
  EXPECT_THAT(refusal(2, "int64<1>[-1]", "int32<>[0]"), HasSubstr("cannot pad int64 with int32"));
  EXPECT_THAT(refusal(2, "int64<1>[-1]", "int64<2>[0]"), HasSubstr("must be a scalar"));
  EXPECT_THAT(refusal(2, "int64<1>[-3]", "int64<>[0]"), HasSubstr("-1 or more"));
  EXPECT_THAT(refusal(0, "int64<1>[-1]", "int64<>[0]"), HasSubstr("must be positive"));
}

TEST_F(Stages, Unbatch) {
  EXPECT_EQ(values(stage("Unbatch", ragged(4))), "1 2 2 3 3 3");
  EXPECT_EQ(values(stage("ExperimentalUnbatch", stage("Batch", bad(7, 3), {2}))), "0 1 E 4 5 6");
  EXPECT_THAT(first_error(stage("Unbatch", range(2))), HasSubstr("a scalar is not a batch"));
  const Expr uneven = stage("Zip", ragged(2), {stage("Batch", range(2), {2})});
  EXPECT_THAT(first_error(stage("Unbatch", uneven)), HasSubstr("[0] and [2] differ"));
}

TEST_F(Stages, Rebatch) {
  const auto rebatch = [](Expr input, int size, const char* sizes, bool drops = false) {
    return stage("RebatchV2", stage("Batch", input, {size}), {tensor(sizes), drops},
                 {{"output_types", std::vector{DType::kInt64}},
                  {"output_shapes", std::vector{Shape{kUnknownDim}}}});
  };
  EXPECT_EQ(values(rebatch(range(9), 2, "int64<3>[1,0,3]")),
            "[0] [] [1,2,3] [4] [] [5,6,7] [8] []");
  EXPECT_EQ(values(rebatch(range(3), 4, "int64<3>[2,5,1]")), "[0,1] [2]");
  EXPECT_EQ(values(rebatch(range(8), 4, "int64<2>[2,5]", true)), "[0,1] [2,3,4,5,6]");
  EXPECT_EQ(values(rebatch(bad(9, 3), 2, "int64<>[3]")), "E [4,5,6] [7,8]");
  EXPECT_THAT(first_error(rebatch(ragged(3), 1, "int64<>[2]")), HasSubstr("cannot batch shapes"));
  EXPECT_THAT(first_error(rebatch(range(3), 1, "int64<>[-1]")), HasSubstr("cannot be -1"));
  EXPECT_THAT(first_error(rebatch(range(3), 1, "int64<0>[]")), HasSubstr("one or more"));

  EXPECT_EQ(values(stage("Rebatch", stage("Batch", range(7), {5}), {3})),
            "[0,1] [2,3] [4] [5] [6] []");
  EXPECT_THAT(first_error(stage("Rebatch", range(1), {0})), HasSubstr("must be positive"));
}

TEST_F(Stages, FlatMap) {
  EXPECT_EQ(values(calling("FlatMap", bad(5), range_to)), "0 E 0 1 2 0 1 2 3");
  const Expr offset = builder.constant(std::int64_t{1});
  const auto inner = [&](Expr x) {
    return x.builder().op("Identity", {failing_at(range_to(x + offset), 1)});
  };
  EXPECT_EQ(values(calling("FlatMap", range(3), inner)), "0 0 E 0 E 2");
  EXPECT_THAT(first_error(calling("FlatMap", range(1), [](Expr x) { return x; })),
              HasSubstr("expected a dataset"));
}

TEST_F(Stages, EveryInterleaveGivesOneOrder) {
  const Tensor sloppy = Tensor::scalar(true);
  for (const auto& [op, later] : std::vector<std::pair<std::string, Arguments>>{
           {"Interleave", {3, 2}},
           {"ParallelInterleave", {3, 2, sloppy, 1, 0}},
           {"LegacyParallelInterleaveV2", {3, 2, -1, -1}},
           {"ParallelInterleaveV2", {3, 2, 1}},
           {"ParallelInterleaveV3", {3, 2, 2}},
           {"ParallelInterleaveV4", {3, 2, -1, -1, -1}}}) {
    const Expr mixed = calling(op, range(5), [](Expr x) { return tens(x, range_to(x)); }, later);
    EXPECT_EQ(values(mixed), "10 20 21 30 31 40 41 32 42 43") << op;
  }
  const auto with = [&](int cycle, int block) {
    return calling("Interleave", range(4), range_to, {cycle, block});
  };
  EXPECT_EQ(values(with(1 << 30, 1)), "0 0 0 1 1 2");
  EXPECT_EQ(values(with(-1, 9)).size(), 11);
  EXPECT_THAT(first_error(with(0, 1)), HasSubstr("cycle_length must be positive"));
  EXPECT_THAT(first_error(with(1, 0)), HasSubstr("block_length must be positive"));
}

TEST_F(Stages, AnErrorTakesATurnOnlyInAParallelInterleave) {
  const auto reading = [](Expr x) { return tens(x, failing_at(range_to(x * 0 + 4), 1)); };
  EXPECT_EQ(values(calling("Interleave", range(3), reading, {2, 2})),
            "0 E 2 10 E 12 3 13 20 E 22 23");
  EXPECT_EQ(values(calling("ParallelInterleaveV2", range(3), reading, {2, 2, 2})),
            "0 E 10 E 2 3 12 13 20 E 22 23");
  const auto opening = [](Expr x) { return tens(x, range_to(2 * (x - 1) / (x - 1))); };
  EXPECT_EQ(values(calling("Interleave", range(5), opening, {2, 1})), "0 E 20 1 21 30 40 31 41");
  EXPECT_EQ(values(calling("ParallelInterleaveV2", range(5), opening, {2, 1, 2})),
            "0 E 1 20 30 21 31 40 41");
}

TEST_F(Stages, CacheReplaysAFinishedEpochWithoutItsErrors) {
  const auto cached = [](Expr input, const std::string& file = "") {
    return stage("Cache", input, {Tensor::scalar(file)});
  };
  EXPECT_EQ(values(stage("Repeat", cached(bad(4)), {2})), "0 1 E 3 0 1 3");
  EXPECT_EQ(values(stage("Repeat", stage("Take", cached(bad(6)), {3}), {2})), "0 1 E 3 0 1 E 3");
  EXPECT_EQ(values(stage("Repeat", cached(ragged(3)), {2})), "[] [1] [2,2] [] [1] [2,2]");
  for (const Expr& input : {range(3000), stage("Batch", range(3000), {700})})
    EXPECT_EQ(values(stage("Repeat", cached(input), {2})), values(stage("Repeat", input, {2})));
  EXPECT_THAT(first_error(cached(range(1), "a/b"), ErrorCode::kIo),
              HasSubstr("cannot write the cache 'a/b.headrace-cache'"));
}

TEST_F(Stages, AFailedBatchResumesAtTheNextElementInEveryForm) {
  const auto divide = [](Expr x) { return 12 / (x - 1); };
  const Expr mapped = calling("Map", range(6), divide);
  // TensorFlow's MapAndBatchDataset gives [6,4,3].
  for (const Expr& batches :
       {stage("Batch", mapped, {3}), stage("ParallelBatch", mapped, {3, -1, false}),
        calling("MapAndBatch", range(6), divide, {3, 2, false})}) {
    EXPECT_EQ(values(stage("IgnoreErrors", batches)), "[12,6,4] [3]");
  }
}

TEST_F(Stages, AssertCardinality) {
  EXPECT_EQ(values(stage("AssertCardinality", range(3), {3})), "0 1 2");
  EXPECT_EQ(values(stage("AssertCardinality", range(4), {2}), 5), "0 1 E E E");
  EXPECT_THAT(
      first_error(stage("AssertCardinality", range(2), {4}), ErrorCode::kFailedPrecondition),
      HasSubstr("asserted to have 4 elements, but has 2"));
}

TEST_F(Stages, ThreadOptionsChangeNothing) {
  EXPECT_EQ(values(stage("PrivateThreadPool", stage("MaxIntraOpParallelism", range(2), {1}), {3})),
            "0 1");
}

TEST_F(Stages, CancellationEndsEveryEndlessLoop) {
  const Expr zeros = stage("Repeat", range(1), {-1});
  const Expr empties = stage("Repeat", ragged(1), {-1});
  for (const Expr& endless :
       {stage("IgnoreErrors", failing_at(zeros, 0)), stage("IgnoreErrors", never_yields()),
        calling("FlatMap", zeros, range_to), calling("Interleave", zeros, range_to, {3, 1}),
        calling("ParallelInterleaveV2", zeros, range_to, {3, 1, 2}), stage("Unbatch", empties),
        stage("Skip", zeros, {tensor("int64<>[9000000000000000000]")}),
        stage("Zip", zeros, {never_yields()}), stage("Shuffle", zeros, {-2, 1, 2}),
        stage("Prefetch", never_yields(), {1})}) {
    std::atomic<bool> flag = false;
    int polls = 0;
    const std::function<bool()> poll = [&] { return ++polls == 3; };
    Cancellation cancellation(flag, &poll);
    Components element;
    error_of([&] { dataset(endless)->iterate()->next(element, cancellation); },
             ErrorCode::kCancelled);
  }
}

}  // namespace
}  // namespace headrace

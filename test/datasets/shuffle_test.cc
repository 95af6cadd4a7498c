#include "core/philox.h"
#include "test/datasets/stage_fixture.h"

namespace headrace {
namespace {

TEST(PhiloxGenerator, GivesTheKnownAnswerForZeros) {
  EXPECT_THAT(Philox(0, 0)(), ElementsAre(0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8));
}

class Shuffles : public StageFixture {
 protected:
  static constexpr int kGraphSeed = 87654321;  // what TensorFlow pairs `seed=` with
  static Expr shuffled(Expr input, int size, Attrs attrs = {}) {
    return stage("Shuffle", input, {size, kGraphSeed, 7}, std::move(attrs));
  }
  const std::string three_epochs = "0 4 2 3 5 1 1 3 0 2 4 5 3 2 4 0 1 5";
};

TEST_F(Shuffles, GiveTensorFlowsOrderInEveryEpoch) {
  EXPECT_EQ(values(stage("Repeat", shuffled(range(6), 4), {3})), three_epochs);
  EXPECT_EQ(values(stage("ShuffleAndRepeat", range(6), {4, kGraphSeed, 7, 3})), three_epochs);
  EXPECT_EQ(values(stage("ShuffleAndRepeat", range(6), {4, kGraphSeed, 7, -1}), 18), three_epochs);
  EXPECT_EQ(
      values(stage("Repeat", shuffled(range(6), 4, {{"reshuffle_each_iteration", false}}), {2})),
      "3 4 0 1 2 5 3 4 0 1 2 5");
  EXPECT_EQ(values(shuffled(range(6), -2)), "4 0 2 3 5 1");
  EXPECT_EQ(values(shuffled(failing_at(range(6), 2), 4)), "E 0 5 3 4 1");

  const auto again = dataset(shuffled(range(6), 4));
  EXPECT_EQ(read(*again->iterate(), 2), "0 4");
  EXPECT_EQ(read(*again->iterate()), "1 3 0 2 4 5");
}

TEST_F(Shuffles, TakeTheirSeedsFromAGeneratorOnlyIfItHasSome) {
  const Expr generator = node(builder, "AnonymousRandomSeedGenerator", {kGraphSeed, 7});
  EXPECT_EQ(values(stage("ShuffleV2", range(6), {4, generator})), "0 4 2 3 5 1");
  const Expr serialized = builder.op(
      "Const", {}, {{"dtype", DType::kResource}, {"value", OpaqueAttr{"B\x02\x08\x14"}}});
  const auto shuffle = [&](Expr handle) {
    return stage("ShuffleV3", range(6), {4, kGraphSeed, 7, handle});
  };
  EXPECT_EQ(values(shuffle(builder.op("DummySeedGenerator"))), "0 4 2 3 5 1");
  // A serialized handle names one dataset of TensorFlow's, whose orders go on from run to run.
  EXPECT_EQ(read(*dataset(shuffle(serialized))->iterate()), "0 4 2 3 5 1");
}

TEST_F(Shuffles, AreRandomAndNeverMergedWithoutSeeds) {
  const Expr a = stage("Shuffle", range(50), {50, 0, 0});
  const Attrs fixed = {{"reshuffle_each_iteration", false}};
  EXPECT_NE(read(*dataset(a)->iterate()), read(*dataset(a)->iterate()));
  const Expr both = stage("Concatenate", stage("Shuffle", range(50), {50, 0, 0}, fixed),
                          {stage("Shuffle", range(50), {50, 0, 0}, fixed)});
  const auto iterator = dataset(both, "default")->iterate();
  const std::string first = read(*iterator, 50);
  EXPECT_NE(read(*iterator), first);
}

TEST_F(Shuffles, OfNothingAreEmpty) {
  EXPECT_EQ(values(stage("Repeat", shuffled(range(4), 4), {0})), "");
  EXPECT_EQ(values(stage("ShuffleAndRepeat", range(4), {4, 1, 2, 0})), "");
  EXPECT_EQ(values(stage("ShuffleAndRepeat", range(0), {4, 1, 2, -1})), "");
  EXPECT_THAT(first_error(shuffled(range(4), 0)), HasSubstr("must be positive"));
  EXPECT_THAT(first_error(shuffled(range(4), -1)), HasSubstr("or -2 for the whole dataset"));
}

TEST_F(Shuffles, GiveOneOrderInColumnsAndOneByOne) {
  const auto one_by_one = [](Expr input) {
    return calling("TakeWhile", input, [](Expr x) { return x >= 0; });
  };
  for (const int size : {1, 5, 1500, 9000}) {
    EXPECT_EQ(values(shuffled(range(2500), size)), values(shuffled(one_by_one(range(2500)), size)));
    EXPECT_EQ(values(stage("ShuffleAndRepeat", range(9), {size, kGraphSeed, 7, 6})),
              values(stage("Repeat", shuffled(range(9), size), {6})));
  }
}

TEST_F(Shuffles, TakeElementsWhoseShapeChanges) {
  const Expr words = stage("Concatenate", slices("string<4>[\"a\",\"b\",\"c\",\"d\"]"),
                           {slices("string<2,2>[\"e\",\"f\",\"g\",\"h\"]")});
  EXPECT_EQ(values(shuffled(words, 4)), "a [e,f] c d [g,h] b");
}

TEST_F(Shuffles, ReadNoFurtherThanTheirBuffer) {
  const Expr stuck = stage("Concatenate", range(6), {never_yields()});
  EXPECT_EQ(values(shuffled(stuck, 4), 3), "0 4 2");
}

}  // namespace
}  // namespace headrace

#include <thread>

#include "test/support/helpers.h"

// What recordings cannot show: threads, cancellation, passes and unseeded ops.
namespace headrace {
namespace {

constexpr const char* kTwoOptimizers = R"(
a = VariableV2() dtype=float32
b = VariableV2() dtype=float32
dims = Placeholder() dtype=int32
zero = Const() value=float32<>[0]
one = Const() value=float32<>[1]
zeros = Fill(dims, zero)
init_a = Assign(a, zeros)
init_b = Assign(b, zeros)
g = Placeholder() dtype=float32
forward = ApplyMomentum(a, b, zero, g, one)
backward = ApplyMomentum(b, a, zero, g, one)
descend = ApplyGradientDescent(a, one, g)
before = Identity(a)
after = ApplyGradientDescent(a, one, g, ^before))";

Tensor ones_of_length(int length) { return Tensor::of(std::vector<float>(length, 1)); }

Session initialized_optimizers(int length) {
  Session session(parse(kTwoOptimizers), {.inter_op_threads = 2});
  session.run({}, {{"dims", Tensor::of<int>({length})}}, {"init_a", "init_b"});
  return session;
}

TEST(Optimizers, LockTheSameVariablesInEitherOrderAndLoseNoUpdate) {
  constexpr int kSteps = 3000;
  const Session session = initialized_optimizers(100);
  const auto train = [&](const char* op) {
    const Callable step = session.prepare({.feeds = {"g"}, .targets = {op}});
    for (int i = 0; i < kSteps; ++i) step({ones_of_length(100)});
  };
  std::jthread other(train, "backward");
  train("forward");
  other.join();
  const Tensor totals = Tensor::of(std::vector<float>(100, kSteps));
  EXPECT_THAT(session.run({"a", "b"}), ElementsAre(totals, totals));
}

TEST(Optimizers, LeaveAnEarlierReadAlone) {
  EXPECT_THAT(initialized_optimizers(9).run({"before", "after"}, {{"g", ones_of_length(9)}}),
              ElementsAre(tensor("float32<9>[0]"), tensor("float32<9>[-1]")));
}

TEST(Optimizers, FinishAnUpdateThatIsCancelledMidway) {
  constexpr int kLength = 1 << 23;  // several times the work between polls
  const Session session = initialized_optimizers(kLength);
  session.prepare({{"g"}, {}, {"descend"}});  // or the passes would be what is cancelled
  EXPECT_THAT(error_of(
                  [&] {
                    session.run({}, {{"g", ones_of_length(kLength)}}, {"descend"},
                                {[] { return true; }});
                  },
                  ErrorCode::kCancelled),
              HasSubstr("cancelled"));
  EXPECT_TRUE(session.run({"a"})[0] == Tensor::of(std::vector<float>(kLength, -1)));
}

TEST(Scatters, ChangeNothingIfAnIndexIsOutOfRange) {
  const Session session(parse(R"(
v = VariableV2() dtype=int32
start = Const() value=int32<2>[1,2]
init = Assign(v, start)
indices = Const() value=int32<2>[0,2]
add = ScatterAdd(v, indices, start))"));
  session.run({}, {}, {"init"});
  EXPECT_THAT(error_of([&] { session.run({"add"}); }), HasSubstr("index 2 is not in [0, 2)"));
  EXPECT_EQ(session.run({"v"})[0], Tensor::of<int>({1, 2}));
}

std::string two_random_functions(const std::string& seeds) {
  std::string text =
      "f = StatefulPartitionedCall() f=@first Tout=[float32]\n"
      "g = StatefulPartitionedCall() f=@second Tout=[float32]\n";
  for (const char* name : {"first", "second"}) {
    text.append("function ").append(name).append(" {\nshape = Const() value=int32<1>[8]\n");
    text.append("noise = RandomUniform(shape) dtype=float32 ").append(seeds);
    text.append("\nresult = _Retval(noise) index=0\n}\n");
  }
  return text;
}

TEST(RandomOps, KeepTheirStreamsWhenInlined) {
  const Session called(parse(two_random_functions("seed=1")), {.passes = "none"});
  const Session inlined(parse(two_random_functions("seed=1")), {.passes = "default"});
  const Tensor first = called.run({"f"})[0];
  EXPECT_EQ(inlined.run({"f"})[0], first);
  const std::vector<Tensor> both = called.run({"f", "g"});
  EXPECT_NE(both[0], first);
  EXPECT_EQ(both[1], first);
  EXPECT_EQ(inlined.run({"f", "g"}), both);
}

TEST(RandomOps, DifferBetweenSessionsWithoutSeeds) {
  const Module module = parse(two_random_functions(""));
  const std::vector<Tensor> drawn = Session(module).run({"f", "g"});
  EXPECT_NE(drawn[0], drawn[1]);
  EXPECT_NE(Session(module).run({"f"})[0], drawn[0]);
}

}  // namespace
}  // namespace headrace

#include <thread>

#include <malloc.h>

#include <headrace/builder.h>
#include <headrace/datasets.h>

#include "core/process/cores.h"
#include "test/stress/load.h"

// Memory stays flat however long a process runs, since every cache has a bound.
namespace headrace {
namespace {

class Soak : public testing::Test {
 protected:
  void SetUp() override {
#if defined(HEADRACE_SANITIZE_ADDRESS) || defined(HEADRACE_SANITIZE_THREAD)
    GTEST_SKIP() << "a sanitizer has a heap of its own";
#endif
  }

  /// The first half of the rounds fills the caches, and the second must not add `slack` bytes.
  static void expect_flat(int count, std::int64_t slack, const std::function<void(int)>& round) {
    const auto bytes_in_use = [] {
      const struct mallinfo2 heap = mallinfo2();
      return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
    };
    for (int i = 0; i < count / 2; ++i) round(i);
    const std::int64_t warm = bytes_in_use();
    for (int i = count / 2; i < count; ++i) round(i);
    const std::int64_t growth = bytes_in_use() - warm;
    RecordProperty("growth_bytes", static_cast<int>(growth));
    EXPECT_LT(growth, slack);
  }

  Module module{op_registry()};
  Builder builder{module};
  Expr x = builder.placeholder("x", DType::kFloat32);
};

TEST_F(Soak, OfAMillionRuns) {
  const Expr total = builder.op("VarHandleOp", {}, {{"dtype", DType::kInt64}, {"shape", Shape()}});
  const auto iteration = DatasetExpr::range(builder, 100).shuffle(10, 1).repeat().make_iterator();
  const Expr clear = builder.op("AssignVariableOp", {total, builder.constant(std::int64_t{0})});
  const Expr add = builder.op("AssignAddVariableOp", {total, iteration.next[0]});
  const Expr read = builder.op("ReadVariableOp", {total}, {{"dtype", DType::kInt64}});
  const Expr text = builder.op("AsString", {builder.op("Floor", {x * 2 + 1})});
  const Session session(module);
  session.run({}, {}, {clear.name(), iteration.initializer.name()});
  const Callable step = session.prepare({{"x"}, {text.name()}, {add.name()}});
  const std::vector feeds = {Tensor::of<float>({1, 2, 3, 4, 5})};
  const int count = rounds(1'000'000);
  expect_flat(count, 256 << 10, [&](int /*round*/) { step(feeds); });
  EXPECT_EQ(session.run({read.name()})[0].item<std::int64_t>(), std::int64_t{count} / 2 * 99);
}

TEST_F(Soak, OfEverChangingShapes) {
  const Expr product = builder.op("MatMul", {x, x}, {{"transpose_b", true}});
  const Expr centered = x - builder.op("Mean", {x, builder.constant(0)});
  const Expr length =
      builder.op("Reshape", {builder.op("Size", {x}), builder.constant(Tensor::of<int>({1}))});
  const Expr row = builder.op("Reshape", {x, length});
  const Signature signature{
      {"x"},
      {builder.op("Softmax", {product * 2}).name(), builder.op("Tanh", {centered}).name(),
       builder.op("RFFT", {row, length}).name()}};
  const Callable step = Session(module).prepare(signature);
  Dice dice(1);
  expect_flat(rounds(6000), 4 << 20, [&](int /*round*/) {
    step({Tensor::zeros(DType::kFloat32, {1 + dice.below(24), 1 + dice.below(150)})});
  });
}

TEST_F(Soak, OfEverChangingSignatures) {
  constexpr int kChoices = 20;  // for each of three fetches, so that all plans are of one size
  std::vector<std::string> names;
  for (int i = 0; i < 3 * kChoices; ++i) names.push_back((x * (i + 2) + 1).name());
  const Session session(module);
  expect_flat(rounds(2000), 256 << 10, [&](int round) {
    std::vector<std::string> fetches;
    for (int i = 0; i < 3; ++i, round /= kChoices)
      fetches.push_back(names[i * kChoices + round % kChoices]);
    session.run(fetches, {{"x", Tensor::scalar(1.0F)}});
  });
}

TEST_F(Soak, OfEverNewSessionsAndFusedLoops) {
  Dice dice(1);
  expect_flat(rounds(4000), 2 << 20, [&](int /*round*/) {
    Module fresh(op_registry());
    Builder maker(fresh);
    Expr y = maker.placeholder("x", DType::kFloat32);
    for (int i = 0; i < 8; ++i)
      y = maker.op(dice.among({"Floor", "Square", "Ceil", "Sqrt", "Relu"}), {y + 1});
    Session(fresh).run({y.name()}, {{"x", Tensor::zeros(DType::kFloat32, {64})}});
  });
}

// On a busy machine, a session is often gone before the helper that it sent for has come.
TEST_F(Soak, OfEverNewSessionsThatSendForHelpers) {
  const std::string floor = builder.op("Floor", {x}).name();
  const Tensor input = Tensor::zeros(DType::kFloat32, {1 << 18});
  std::vector<std::jthread> busy;
  for (int i = 0; i < core_count(); ++i) {
    busy.emplace_back([](const std::stop_token& stop) {
      while (!stop.stop_requested()) continue;
    });
  }
  expect_flat(rounds(2000), 256 << 10,
              [&](int /*round*/) { Session(module, {"none", 2, 2}).run({floor}, {{"x", input}}); });
}

}  // namespace
}  // namespace headrace

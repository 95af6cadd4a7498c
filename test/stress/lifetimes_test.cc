#include <headrace/datasets.h>

#include "test/stress/trapped_graph.h"
#include "workbench/check/behavior.h"
#include "workbench/random/random_pipeline.h"

// Sessions and iterators come and go while others work.
namespace headrace {
namespace {

TEST(Lifetimes, OfSessionsOverlapFreely) {
  const TrappedGraph graph(5);
  const Session lasting(graph.module(), {"default", 4, 4});
  on_clients(8, [&](int client) {
    Dice dice(client);
    for (int round = 0; round < rounds(10); ++round) {
      // Each Callable outlives its Session, and its pool goes while helpers are on their way.
      const auto prepare = [&] {
        if (client == 0) return lasting.prepare(graph.signature());
        if (client == 1) return lasting.with_module(graph.module()).prepare(graph.signature());
        return Session(graph.module(), random_options(dice)).prepare(graph.signature());
      };
      const int input = dice.below(TrappedGraph::kInputCount);
      ASSERT_TRUE(are_exactly(prepare()(graph.feeds(input)), graph.serial_results(input)));
    }
  });
}

/// Threads at three levels, around a function that is worth them.
DatasetExpr threaded_range(Builder& builder) {
  const Expr ones = builder.constant(Tensor::of(std::vector<float>(1 << 15, 1)));
  const auto alone = [](const std::vector<Expr>& x) { return DatasetExpr::from_tensors(x); };
  const auto slowly_same = [&](Expr x) {
    Builder& body = x.builder();
    const Expr spread = ones * body.op("Cast", {x}, {{"DstT", DType::kFloat32}});
    const Expr greatest = body.op("Max", {spread, body.constant(0)});
    return body.op("Cast", {greatest}, {{"DstT", DType::kInt64}});
  };
  return DatasetExpr::range(builder, 1 << 20)
      .interleave(alone, 3, 1, 2)
      .map(slowly_same, 3)
      .prefetch(2);
}

TEST(Lifetimes, OfIteratorsEndAnywhere) {
  Module module(op_registry());
  Builder builder(module);
  const std::string handle = threaded_range(builder).handle().name();
  for (const char* passes : {"none", "default"}) {
    const Tensor dataset = Session(module, {passes, 4, 4}).run({handle})[0];
    on_clients(8, [&](int client) {
      Dice dice(client);
      for (int round = 0; round < rounds(8); ++round) {
        DatasetIterator iterator(dataset);
        std::vector<Tensor> element;
        for (std::int64_t i = 0, count = dice.below(12); i < count; ++i) {
          ASSERT_TRUE(iterator.next(element));
          ASSERT_EQ(element[0].item<std::int64_t>(), i);
        }
      }
    });
  }
}

TEST(Lifetimes, OfAnIteratorResourceRestartUnderItsReaders) {
  constexpr int kReaders = 6;
  Module module(op_registry());
  Builder builder(module);
  const auto iteration = threaded_range(builder).make_iterator();
  const Session session(module, {"default", 4, 4});
  const auto restart = [&] { session.run({}, {}, {iteration.initializer.name()}); };
  const auto next = [&] { return session.run({iteration.next[0].name()})[0].item<std::int64_t>(); };
  restart();
  const int runs = rounds(30);
  on_clients(kReaders + 2, [&](int client) {
    for (int run = 0; run < runs; ++run) {
      if (client >= kReaders) {
        restart();
      } else {
        ASSERT_LT(next(), kReaders * runs);
      }
    }
  });
  restart();
  EXPECT_EQ(next(), 0);
  EXPECT_EQ(next(), 1);
}

TEST(Lifetimes, OfRandomPipelinesOverlapFreely) {
  on_clients(4, [](int client) {
    Dice dice(client);
    for (int round = 0; round < rounds(15); ++round) {
      const unsigned seed = 4 * round + client;
      const workbench::Subject subject = workbench::random_pipeline(seed);
      const SessionOptions options = random_options(dice);
      EXPECT_EQ(difference_in_bits(observe(subject, {"none", 1, 1}), observe(subject, options)), "")
          << "seed " << seed << ", " << to_string(options);
    }
  });
}

}  // namespace
}  // namespace headrace

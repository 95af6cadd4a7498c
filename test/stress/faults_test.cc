#include <atomic>
#include <chrono>
#include <thread>

#include <headrace/builder.h>
#include <headrace/datasets.h>

#include "core/block_pool.h"
#include "ops/cpu/fusion/code_cache.h"
#include "test/stress/trapped_graph.h"

// Whatever ends a run, its session works afterwards, and other clients notice nothing.
namespace headrace {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

void end_a_run(const TrappedGraph& graph, const Callable& step, Dice& dice) {
  const int trap = dice.below(graph.trap_count());
  const auto message = [&](Fault fault, ErrorCode code, const RunOptions& options = {}) {
    std::vector<Tensor> results;
    return error_of([&] { step.run(graph.feeds(0, fault, trap), results, options); }, code);
  };
  int polls_left = dice.below(3);
  switch (dice.below(6)) {
    case 0:
      EXPECT_THAT(message(Fault::kError, ErrorCode::kInvalidArgument), HasSubstr("(Trap)"));
      break;
    case 1:
      EXPECT_THAT(message(Fault::kForeignException, ErrorCode::kInternal), HasSubstr("trapped"));
      break;
    case 2:
      EXPECT_THAT(message(Fault::kErrorInLoop, ErrorCode::kInvalidArgument), HasSubstr("trapped"));
      break;
    case 3:
      EXPECT_THAT(message(Fault::kOutOfMemory, ErrorCode::kResourceExhausted), HasSubstr("(Trap)"));
      break;
    case 4:
      message(Fault::kStall, ErrorCode::kCancelled, {[&] { return polls_left-- <= 0; }});
      break;
    default:
      EXPECT_THAT(message(Fault::kStall, ErrorCode::kDeadlineExceeded,
                          {.deadline = Clock::now() + dice.below(3) * 1ms}),
                  HasSubstr("deadline"));
  }
}

TEST(Faults, AtRandomNodesEndOnlyTheirOwnRun) {
  for (int seed = 0; seed < rounds(24); ++seed) {
    Dice dice(seed);
    const TrappedGraph graph(seed);
    const SessionOptions options = random_options(dice);
    const Callable step = Session(graph.module(), options).prepare(graph.signature());
    const int clients = dice.among({1, 2, 7, 50});
    on_clients(clients, [&](int client) {
      SCOPED_TRACE("seed " + std::to_string(seed) + ", " + to_string(options));
      Dice own(100 * seed + client);
      for (int run = 0; run < 1 + 12 / clients; ++run) {
        end_a_run(graph, step, own);
        const int input = own.below(TrappedGraph::kInputCount);
        ASSERT_TRUE(are_exactly(step(graph.feeds(input)), graph.serial_results(input)));
      }
    });
  }
}

TEST(Faults, RunsThatNeverEndKeepNoOtherRunWaiting) {
  constexpr int kStalled = 6;
  for (int seed = 0; seed < rounds(6); ++seed) {
    const TrappedGraph graph(seed);
    const Callable step = Session(graph.module(), {"none", 2, 2}).prepare(graph.signature());
    std::atomic<int> begun = 0;
    std::atomic<bool> is_over = false;
    on_clients(kStalled + 1, [&](int client) {
      std::vector<Tensor> results;
      if (client < kStalled) {
        const auto should_cancel = [&, is_first = true]() mutable {
          begun += std::exchange(is_first, false) ? 1 : 0;
          return is_over.load();
        };
        error_of([&] { step.run(graph.feeds(0, Fault::kStall), results, {should_cancel}); },
                 ErrorCode::kCancelled);
        return;
      }
      while (begun < kStalled) std::this_thread::sleep_for(1ms);
      EXPECT_TRUE(are_exactly(step(graph.feeds(1)), graph.serial_results(1)));
      is_over = true;
    });
  }
}

TEST(Faults, ADeadlineThatIsNotReachedChangesNothing) {
  const TrappedGraph graph(1);
  const Callable step = Session(graph.module()).prepare(graph.signature());
  std::vector<Tensor> results;
  step.run(graph.feeds(0), results, {.deadline = Clock::now() + 1h});
  EXPECT_TRUE(are_exactly(results, graph.serial_results(0)));
  const RunOptions cancelled{[] { return true; }, Clock::now() + 1h};
  error_of([&] { step.run(graph.feeds(0, Fault::kStall), results, cancelled); },
           ErrorCode::kCancelled);
}

class FailedAllocations : public testing::Test {
 protected:
  // LLVM is built without exceptions, and so cannot survive one.
  void SetUp() override { cpu::set_compile_policy(cpu::CompilePolicy::kNever); }
  void TearDown() override { cpu::set_compile_policy(cpu::CompilePolicy::kWhenItPays); }

  /// Calls `attempt` with an ever later allocation failing, until it makes fewer. It may succeed
  /// even so, or report that it is out of memory.
  static void fail_each(Dice& dice, const std::function<void()>& attempt,
                        const std::function<void()>& afterwards) {
    bool was_reached = true;
    for (int number = 1; was_reached && !HasFailure(); number += 1 + dice.below(1 + number / 8)) {
      SCOPED_TRACE("allocation " + std::to_string(number));
      try {
        was_reached = fail_allocation(number, attempt);
      } catch (const Error& error) {
        EXPECT_EQ(error.code(), ErrorCode::kResourceExhausted) << error.what();
      }
      afterwards();
    }
  }
};

TEST_F(FailedAllocations, WhilePlanningOrRunningLeaveTheSessionWhole) {
  for (int seed = 0; seed < rounds(4); ++seed) {
    Dice dice(seed);
    const TrappedGraph graph(seed);
    const SessionOptions options{seed % 2 == 0 ? "none" : "default", 3, 3};
    const std::vector<Tensor> feeds = graph.feeds(0);
    for (const bool is_planned : {false, true}) {
      std::optional<Session> session;
      std::vector<Tensor> results;
      const auto run = [&] { session->prepare(graph.signature()).run(feeds, results); };
      const auto renew = [&] {
        session.emplace(graph.module(), options);
        if (is_planned) session->prepare(graph.signature());
        results = graph.serial_results(0);
      };
      renew();
      fail_each(dice, run, [&] {
        run();
        EXPECT_TRUE(are_exactly(results, graph.serial_results(0)));
        renew();
      });
    }
  }
}

TEST_F(FailedAllocations, InAPipelineLeaveItsDatasetWhole) {
  Module module(op_registry());
  Builder builder(module);
  const auto pair = [](const std::vector<Expr>& x) {
    return DatasetExpr::from_tensors(x).repeat(2);
  };
  const Expr handle = DatasetExpr::range(builder, 30)
                          .interleave(pair, 3, 1, 2)
                          .map([](Expr x) { return x * 3; }, 3)
                          .cache()
                          .shuffle(5, 1, false)
                          .batch(4)
                          .prefetch(2)
                          .handle();
  for (int seed = 0; seed < rounds(2); ++seed) {
    Dice dice(seed);
    const Session session(module, {seed % 2 == 0 ? "none" : "default"});
    Tensor dataset = session.run({handle.name()})[0];
    std::int64_t sum = 0;
    const auto add_up = [&] {
      DatasetIterator iterator(dataset);
      sum = 0;
      for (std::vector<Tensor> batch; iterator.next(batch);) {
        for (const std::int64_t value : batch[0].values<std::int64_t>()) sum += value;
      }
    };
    fail_each(dice, add_up, [&] {
      add_up();
      EXPECT_EQ(sum, 2 * 3 * (29 * 30 / 2));
      dataset = session.run({handle.name()})[0];
    });
  }
}

TEST_F(FailedAllocations, OfTensorsLeaveTheSessionWhole) {
  constexpr std::size_t kPlenty = std::size_t{1} << 32;
  int refusals = 0;
  for (int seed = 0; seed < rounds(12); ++seed) {
    Dice dice(seed);
    const TrappedGraph graph(seed);
    const Callable step = Session(graph.module(), random_options(dice)).prepare(graph.signature());
    const std::vector<Tensor> feeds = graph.feeds(0);
    for (const std::size_t limit : {100, 5'000, 20'000, 40'000}) {
      set_tensor_memory_limit(limit);
      try {
        EXPECT_TRUE(are_exactly(step(feeds), graph.serial_results(0)));
      } catch (const Error& error) {
        EXPECT_EQ(error.code(), ErrorCode::kResourceExhausted) << error.what();
        ++refusals;
      }
      set_tensor_memory_limit(kPlenty);
      EXPECT_TRUE(are_exactly(step(feeds), graph.serial_results(0)));
    }
  }
  EXPECT_GE(refusals, rounds(12));
}

}  // namespace
}  // namespace headrace

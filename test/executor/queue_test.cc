#include <future>
#include <thread>

#include "executor/planner.h"
#include "executor/runner.h"
#include "executor/thread_pool.h"
#include "ops/runtime/resources.h"
#include "test/support/helpers.h"

// Runs that have to wait for a queue.
namespace headrace {
namespace {

/// The parameter is the number of inter-op threads. With several, the products in `work` make a
/// run use the scheduler.
class WaitingRuns : public testing::TestWithParam<int> {
 protected:
  /// A run on a thread of its own, which is known to be waiting once this has been made.
  struct Blocked {
    Blocked(const Session& session, const std::vector<std::string>& fetches,
            const std::map<std::string, Tensor>& feeds, const std::vector<std::string>& targets)
        : results(std::async(std::launch::async, [=, this, &session] {
            return session.run(fetches, feeds, targets, {[this] {
                                 ++polls;
                                 return is_cancelled.load();
                               }});
          })) {
      // The work before it can account for a few polls, but not for this many.
      while (polls < 8 &&
             results.wait_for(std::chrono::milliseconds(1)) == std::future_status::timeout) {
      }
      EXPECT_GE(polls, 8) << "the run did not wait";
    }
    ~Blocked() { is_cancelled = true; }

    std::string error(ErrorCode code) {
      return error_of([&] { results.get(); }, code);
    }

    std::atomic<int> polls = 0;
    std::atomic<bool> is_cancelled = false;
    std::future<std::vector<Tensor>> results;
  };

  void put(const std::vector<int>& values) const {
    session.run({}, {{"xs", Tensor::of(values)}}, {"put_many"});
  }
  Tensor take(int count) const {
    return session.run({"take_many"}, {{"n", Tensor::scalar(count)}})[0];
  }
  int size() const { return session.run({"size"})[0].item<int>(); }

  Session session{parse(R"(
q = FIFOQueueV2() component_types=[int32] shapes=[<>] capacity=2
x = Placeholder() dtype=int32 shape=<>
xs = Placeholder() dtype=int32
n = Placeholder() dtype=int32
take = QueueDequeueV2(q) component_types=[int32]
put = QueueEnqueueV2(q, x)
put_many = QueueEnqueueManyV2(q, xs)
take_many = QueueDequeueManyV2(q, n) component_types=[int32]
take_up_to = QueueDequeueUpToV2(q, n) component_types=[int32]
size = QueueSizeV2(q)
close = QueueCloseV2(q)
abort = QueueCloseV2(q) cancel_pending_enqueues=true
is_closed = QueueIsClosedV2(q)
quotient = FloorDiv(x, size, ^close_other)
other = FIFOQueueV2() component_types=[int32]
close_other = QueueCloseV2(other)
call = StatefulPartitionedCall(q) f=@taker Tout=[int32]
m = Const() value=float32<160,160>[1]
a = MatMul(m, m)
b = MatMul(m, m)
c = MatMul(m, m)
work = NoOp(^a, ^b, ^c)

function taker {
  queue = _Arg() T=resource index=0
  taken = QueueDequeueV2(queue) component_types=[int32]
  result = _Retval(taken) index=0
})"),
                  {.passes = "none", .inter_op_threads = GetParam()}};
};

TEST_P(WaitingRuns, AProducerAndAConsumerMakeProgress) {
  constexpr int kCount = 300;
  const Callable produce = session.prepare({.feeds = {"x"}, .targets = {"put", "work"}});
  const Callable consume = session.prepare({.fetches = {"take"}, .targets = {"work"}});
  const std::jthread producer([&] {
    for (int i = 0; i < kCount; ++i) produce({Tensor::scalar(i)});
  });
  for (int i = 0; i < kCount; ++i) EXPECT_EQ(consume()[0], Tensor::scalar(i));
}

TEST_P(WaitingRuns, OneRunCanBeBothSidesInEitherOrder) {
  // The dequeue comes first in the plan, and the queue is empty.
  EXPECT_EQ(session.run({"take"}, {{"x", Tensor::scalar(7)}}, {"put", "work"})[0],
            Tensor::scalar(7));
  // The enqueue comes first, and both move more than the queue holds.
  const Tensor five = Tensor::of<int>({1, 2, 3, 4, 5});
  EXPECT_EQ(
      session.run({"take_many"}, {{"xs", five}, {"n", Tensor::scalar(5)}}, {"put_many", "work"})[0],
      five);
}

TEST_P(WaitingRuns, FiftyLeaveThePoolFree) {
  constexpr int kCount = 50;
  std::vector<std::future<Tensor>> consumers;
  std::vector<std::atomic<int>> polls(kCount);
  const Callable consume = session.prepare({.fetches = {"take"}, .targets = {"work"}});
  for (std::atomic<int>& count : polls) {
    consumers.push_back(std::async(std::launch::async, [&] {
      std::vector<Tensor> results;
      consume.run({}, results, {[&] { return ++count < 0; }});
      return results[0];
    }));
    while (count < 5) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  EXPECT_EQ(session.run({"a", "b", "c"})[2].values<float>()[0], 160);
  for (int i = 0; i < kCount; ++i) put({i});
  std::vector<int> taken;
  taken.reserve(kCount);
  for (std::future<Tensor>& consumer : consumers) taken.push_back(consumer.get().item<int>());
  std::ranges::sort(taken);
  for (int i = 0; i < kCount; ++i) EXPECT_EQ(taken[i], i);
}

TEST_P(WaitingRuns, ACancelledDequeueGivesBackWhatItTook) {
  Blocked batch(session, {"take_many"}, {{"n", Tensor::scalar(4)}}, {"work"});
  Blocked next(session, {"take"}, {}, {});
  put({1, 2, 3});
  EXPECT_EQ(size(), 0);
  batch.is_cancelled = true;
  EXPECT_THAT(batch.error(ErrorCode::kCancelled), HasSubstr("cancelled"));
  EXPECT_EQ(next.results.get()[0], Tensor::scalar(1));
  EXPECT_EQ(take(2), Tensor::of<int>({2, 3}));
}

TEST_P(WaitingRuns, ACancelledEnqueueAddsNothing) {
  put({1, 2});
  Blocked late(session, {}, {{"x", Tensor::scalar(3)}}, {"put", "work"});
  late.is_cancelled = true;
  EXPECT_THAT(late.error(ErrorCode::kCancelled), HasSubstr("cancelled"));
  EXPECT_EQ(take(2), Tensor::of<int>({1, 2}));
  EXPECT_EQ(size(), 0);
}

TEST_P(WaitingRuns, AFailedRunWithdrawsItsDequeue) {
  EXPECT_THAT(
      error_of([&] { session.run({"take", "quotient"}, {{"x", Tensor::scalar(1)}}, {"work"}); }),
      HasSubstr("division by zero"));
  put({5});
  EXPECT_EQ(size(), 1);
}

TEST_P(WaitingRuns, ClosingEndsDequeues) {
  Blocked exact(session, {"take_many"}, {{"n", Tensor::scalar(3)}}, {"work"});
  Blocked up_to(session, {"take_up_to"}, {{"n", Tensor::scalar(3)}}, {});
  put({1, 2});
  session.run({}, {}, {"close"});
  EXPECT_THAT(exact.error(ErrorCode::kOutOfRange),
              AllOf(HasSubstr("node 'take_many'"), HasSubstr("requested 3, current size 2")));
  EXPECT_EQ(up_to.results.get()[0], Tensor::of<int>({1, 2}));
}

TEST_P(WaitingRuns, ClosingWaitsForEnqueuesOrCancelsThem) {
  Blocked first(session, {}, {{"xs", Tensor::of<int>({1, 2, 3})}}, {"put_many"});
  Blocked second(session, {}, {{"x", Tensor::scalar(4)}}, {"put", "work"});
  Blocked close(session, {}, {}, {"close"});
  EXPECT_EQ(take(1), Tensor::of<int>({1}));
  first.results.get();
  EXPECT_EQ(session.run({"is_closed"})[0], Tensor::scalar(false));
  session.run({}, {}, {"abort"});
  EXPECT_THAT(second.error(ErrorCode::kCancelled), HasSubstr("queue 'q' is closed"));
  EXPECT_THAT(close.error(ErrorCode::kCancelled), HasSubstr("already closed"));
  EXPECT_EQ(take(2), Tensor::of<int>({2, 3}));
}

TEST_P(WaitingRuns, AFunctionWaitsInPlace) {
  Blocked served(session, {"call"}, {}, {"work"});
  Blocked cancelled(session, {"call"}, {}, {"work"});
  cancelled.is_cancelled = true;
  EXPECT_THAT(cancelled.error(ErrorCode::kCancelled), HasSubstr("function 'taker'"));
  put({9});
  EXPECT_EQ(served.results.get()[0], Tensor::scalar(9));
}

INSTANTIATE_TEST_SUITE_P(, WaitingRuns, testing::Values(1, 3));

TEST(PlansForADevice, RefuseToWait) {
  const Module module = parse(R"(
q = FIFOQueueV2() component_types=[int32]
take = QueueDequeueV2(q) component_types=[int32]
result = _Retval(take) index=0)");
  ResourceManager resources;
  Planner planner(module, cpu_device(), resources, make_thread_pool(1, 1), nullptr);
  const Runner runner(planner.plan_main({}, [](const KernelSetup& /*setup*/) { return Kernel(); }));
  std::vector<Tensor> results;
  EXPECT_THAT(error_of([&] { runner.run({}, results, {}); }, ErrorCode::kUnimplemented),
              AllOf(HasSubstr("node 'take'"), HasSubstr("cannot wait")));
}

}  // namespace
}  // namespace headrace

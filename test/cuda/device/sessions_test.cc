#include <atomic>
#include <chrono>
#include <thread>

#include <headrace/ops.h>
#include <headrace/shape_rules.h>

#include "test/cuda/device/gpu_test.h"

namespace headrace {
namespace {

using Sessions = GpuTest;

std::atomic<int> runs_that_met = 0;

/// An op on the host that gives whether a second run came to it while it waited.
void add_meeting_op() {
  if (cpu_device().has_kernel("Meet")) return;
  op_registry().add(OpDef("Meet", "x: float32 -> met: float32", kStateful));
  cpu_device().add_simple("Meet", [](KernelContext& context) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    const int wanted = runs_that_met++ / 2 * 2 + 2;
    while (runs_that_met < wanted && std::chrono::steady_clock::now() < deadline)
      std::this_thread::yield();
    context.set_output(0, Tensor::scalar(runs_that_met >= wanted ? 1.0F : 0.0F));
  });
}

TEST_F(Sessions, RunAtTheSameTimeOnSharedFeedsAndConstants) {
  add_meeting_op();
  const Module module = parse(R"(
x = Placeholder() dtype=float32
twos = Const() value=float32<100>[2]
v = VarHandleOp() dtype=float32
init = AssignVariableOp(v, twos)
a = Mul(x, twos)
met = Meet(a)
b = Mul(a, met)
add = AssignAddVariableOp(v, b)
y = ReadVariableOp(v, ^add) dtype=float32
)");
  const Tensor x = gpu().to_device(tensor("float32<100>[3]"));
  const auto count = [&] {
    const Session session(module, on_gpu());
    session.run({}, {}, {"init"});
    for (int run = 0; run < 9; ++run) session.run({"y"}, {{"x", x}});
    EXPECT_EQ(session.run({"y"}, {{"x", x}})[0], tensor("float32<100>[62]"));
  };
  const std::jthread other(count);
  count();
}

TEST_F(Sessions, CaptureAndReplayWhileOthersWaitForTheWholeDevice) {
  const Module module = parse(R"(
x = Placeholder() dtype=float32
v = VarHandleOp() dtype=float32
zeros = Const() value=float32<100>[0]
init = AssignVariableOp(v, zeros)
a = Neg(x)
b = Neg(a)
c = AddV2(b, x)
add = AssignAddVariableOp(v, c)
y = ReadVariableOp(v) dtype=float32
)");
  std::vector<std::jthread> clients(4);
  for (std::jthread& client : clients) {
    client = std::jthread([&] {
      const Session session(module, on_gpu("none"));
      session.run({}, {}, {"init"});
      for (int run = 0; run < 40; ++run) {
        const Tensor x = gpu().to_device(tensor("float32<100>[1]"));
        session.run({}, {{"x", x}}, {"add"});
        gpu().retire(x);
      }
      EXPECT_EQ(session.run({"y"})[0], tensor("float32<100>[80]"));
    });
  }
}

}  // namespace
}  // namespace headrace

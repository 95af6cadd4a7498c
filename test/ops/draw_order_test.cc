#include "ops/runtime/draw_order.h"

#include <atomic>
#include <thread>

#include "test/support/helpers.h"

namespace headrace {
namespace {

TEST(DrawOrder, CallsOverlapAndDrawInTheirOrder) {
  constexpr int kCalls = 8;
  DrawOrder order;
  std::vector<int> drawn;
  std::atomic<int> started = 0;
  {
    std::vector<std::jthread> threads;
    for (int call = 0; call < kCalls; ++call) {
      threads.emplace_back([&, call] {
        const DrawOrder::Turn turn(order);
        ++started;
        while (call == 0 && started < kCalls) std::this_thread::yield();
        if (call == 3) return;  // as one that fails before it draws
        const DrawOrder::Draw draw(&drawn);
        drawn.push_back(call);
      });
      while (started <= call) std::this_thread::yield();
    }
  }
  EXPECT_THAT(drawn, ElementsAre(0, 1, 2, 4, 5, 6, 7));
}

}  // namespace
}  // namespace headrace

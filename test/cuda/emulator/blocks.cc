#include "test/cuda/emulator/blocks.h"

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include <ucontext.h>

// Each warp runs as far ahead of the others as its barriers allow, and the order of warps and lanes
// alternates, so that a missing barrier shows.
namespace headrace::emulated {
namespace {

struct Fiber {
  enum class State : std::uint8_t { kReady, kAtBarrier, kAtExchange, kDone };

  std::jmp_buf place;  // unlike swapcontext, jumping needs no system call
  char* stack;
  State state;
  unsigned partners;
  unsigned long long value;
  Coordinates index;
};
using enum Fiber::State;

constexpr unsigned kWarp = 32;

struct {
  std::array<Fiber, kMostBlockThreads> fibers;
  Fiber* running;
  std::jmp_buf scheduler;
  ThreadView view;
  WarpValues exchanged;
  int votes;
  int counted_votes;
  const KernelEntry* kernel;
  void** arguments;
} block;

void pause_in(Fiber::State state) {
  block.running->state = state;
  if (_setjmp(block.running->place) == 0) _longjmp(block.scheduler, 1);
}

[[noreturn]] void run_threads() {
  for (;;) {
    block.kernel->run(block.arguments);
    pause_in(kDone);
  }
}

void resume(Fiber& fiber) {
  constexpr std::size_t kStackBytes = 128 << 10;
  block.running = &fiber;
  block.view.thread = fiber.index;
  block.view.lane = (&fiber - block.fibers.data()) % kWarp;
  if (_setjmp(block.scheduler) != 0) return;
  if (fiber.stack) _longjmp(fiber.place, 1);
  static ucontext_t start;
  getcontext(&start);
  start.uc_stack = {.ss_sp = fiber.stack = new char[kStackBytes], .ss_size = kStackBytes};
  makecontext(&start, run_threads, 0);
  setcontext(&start);
}

/// Lets one group of lanes go on whose exchange is complete, if there is one.
bool complete_exchange(std::span<Fiber> warp) {
  for (const Fiber& first : warp) {
    if (first.state != kAtExchange) continue;
    unsigned arrived = 0;
    unsigned awaited = 0;
    for (unsigned lane = 0; lane < warp.size(); ++lane) {
      const Fiber& other = warp[lane];
      if (other.state != kDone) awaited |= first.partners & (1U << lane);
      if (other.state == kAtExchange && other.partners == first.partners) arrived |= 1U << lane;
      block.exchanged.of_lane[lane] = other.value;
    }
    if (arrived != awaited) continue;
    block.exchanged.lanes = arrived;
    for (unsigned lane = 0; lane < warp.size(); ++lane) {
      if ((arrived >> lane & 1) != 0) warp[lane].state = kReady;
    }
    return true;
  }
  return false;
}

void run_block(std::span<Fiber> fibers) {
  static bool is_reversed = false;
  is_reversed = !is_reversed;
  const auto nth = [](std::size_t i, std::size_t count) { return is_reversed ? count - 1 - i : i; };
  const std::size_t warps = (fibers.size() + kWarp - 1) / kWarp;
  for (Fiber& fiber : fibers) fiber.state = kReady;
  for (bool is_running = true; is_running;) {
    for (std::size_t i = 0; i < warps; ++i) {
      std::span<Fiber> warp = fibers.subspan(nth(i, warps) * kWarp);
      warp = warp.first(std::min<std::size_t>(warp.size(), kWarp));
      do {
        for (std::size_t lane = 0; lane < warp.size(); ++lane) {
          if (Fiber& fiber = warp[nth(lane, warp.size())]; fiber.state == kReady) resume(fiber);
        }
      } while (complete_exchange(warp));
    }
    is_running = false;
    block.counted_votes = std::exchange(block.votes, 0);
    for (Fiber& fiber : fibers) {
      if (fiber.state == kAtExchange) fault("a lane waits for others that do not come");
      if (fiber.state == kDone) continue;
      fiber.state = kReady;
      is_running = true;
    }
  }
}

Coordinates coordinates_of(std::size_t index, dim3 size) {
  return {static_cast<unsigned>(index % size.x), static_cast<unsigned>(index / size.x % size.y),
          static_cast<unsigned>(index / size.x / size.y)};
}

}  // namespace

void run_grid(const KernelEntry& kernel, dim3 blocks, dim3 threads, void** arguments,
              std::size_t shared_bytes) {
  constexpr std::size_t kMargin = 4096;
  std::vector<unsigned char> shared(shared_bytes + kMargin, kPoison);
  block.kernel = &kernel;
  block.arguments = arguments;
  block.view = {.block_size = {threads.x, threads.y, threads.z},
                .grid_size = {blocks.x, blocks.y, blocks.z},
                .dynamic_shared = shared.data()};
  block.view.barrier = [](bool vote) {
    block.votes += static_cast<int>(vote);
    pause_in(kAtBarrier);
    return block.counted_votes;
  };
  block.view.exchange = [](unsigned lanes, unsigned long long value) -> const WarpValues* {
    block.running->partners = lanes;
    block.running->value = value;
    pause_in(kAtExchange);
    return &block.exchanged;
  };
  *kernel.view = &block.view;
  const auto fibers = std::span(block.fibers).first(std::size_t{threads.x} * threads.y * threads.z);
  for (std::size_t i = 0; i < fibers.size(); ++i) fibers[i].index = coordinates_of(i, threads);
  for (std::size_t i = std::size_t{blocks.x} * blocks.y * blocks.z; i-- > 0;) {
    block.view.block = coordinates_of(i, blocks);
    std::memset(shared.data(), kPoison, shared_bytes);
    std::memset(kernel.shared_begin, kPoison, kernel.shared_end - kernel.shared_begin);
    run_block(fibers);
  }
  if (std::ranges::count(std::span(shared).last(kMargin), kPoison) != kMargin)
    fault("a kernel wrote past its dynamic shared memory");
}

}  // namespace headrace::emulated

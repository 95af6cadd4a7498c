#include "ops/runtime/waiting.h"

#include <chrono>

#include "ops/runtime/resources.h"

namespace headrace {

void Wakeup::notify() {
  std::unique_lock lock(mutex_);
  is_notified_ = true;
  lock.unlock();
  changed_.notify_one();
}

void Wakeup::wait(Cancellation& cancellation) {
  constexpr std::chrono::nanoseconds kPatience = std::chrono::milliseconds(10);
  const auto was_notified = [&] {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, kPatience, [&] { return std::exchange(is_notified_, false); });
  };
  count_as_waiting([&] {
    while (!was_notified()) cancellation.check(kPatience.count());
  });
}

void WaitingKernel::operator()(KernelContext& context) const {
  Wakeup wakeup;
  const std::unique_ptr<PendingStep> step = start(context, wakeup);
  while (!step->is_ready()) wakeup.wait(context.cancellation());
  step->finish(context);
}

}  // namespace headrace

#include "formats/files/deferred_signals.h"

#include <array>
#include <atomic>
#include <csignal>

#include <unistd.h>

#include "core/process/fork.h"

namespace headrace {
namespace {

constexpr std::array kEndingSignals = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};

constinit std::atomic<int> deferred_signal = 0;
constinit int deferral_count = 0;

ForkSafeMutex& deferral_mutex() {
  static auto& mutex = *new ForkSafeMutex;
  return mutex;
}

void note_signal(int number) { deferred_signal = number; }

void swap_handlers(void (*from)(int), void (*to)(int)) {
  for (const int number : kEndingSignals) {
    struct sigaction current = {};
    if (sigaction(number, nullptr, &current) == 0 && current.sa_handler == from)
      std::signal(number, to);
  }
}

}  // namespace

DeferredSignals::DeferredSignals() {
  const std::lock_guard lock(deferral_mutex());
  if (deferral_count++ == 0) swap_handlers(SIG_DFL, note_signal);
}

DeferredSignals::~DeferredSignals() {
  const std::lock_guard lock(deferral_mutex());
  if (--deferral_count > 0) return;
  swap_handlers(note_signal, SIG_DFL);
  if (has_one()) kill(getpid(), deferred_signal.exchange(0));
}

bool DeferredSignals::has_one() { return deferred_signal != 0; }

}  // namespace headrace

#include "core/process/interruption.h"

#include <utility>

#include "core/fail.h"

namespace headrace {
namespace {

thread_local Interruption* innermost_interruption = nullptr;

}  // namespace

Interruption::Interruption(std::function<bool()> should_stop)
    : should_stop_(std::move(should_stop)), outer_(std::exchange(innermost_interruption, this)) {}

Interruption::~Interruption() { innermost_interruption = outer_; }

bool Interruption::is_due() {
  for (Interruption* scope = innermost_interruption; scope; scope = scope->outer_) {
    if (!scope->has_stopped_ && scope->should_stop_) scope->has_stopped_ = scope->should_stop_();
    if (scope->has_stopped_) return true;
  }
  return false;
}

void Interruption::check() {
  if (is_due()) fail(ErrorCode::kCancelled, "the work on the graph was cancelled");
}

void Interruption::tick() {
  constexpr unsigned kTicksPerCheck = 256;
  Interruption* const scope = innermost_interruption;
  if (!scope) return;
  ++scope->ticks_;
  if (scope->ticks_ % kTicksPerCheck == 0 || scope->has_stopped_) check();
}

}  // namespace headrace

#include "datasets/read_ahead.h"

#include <system_error>

#include "core/fail.h"
#include "core/process/float_mode.h"
#include "ops/runtime/random_scope.h"

namespace headrace {
namespace {

using WorkClock = std::chrono::steady_clock;

}  // namespace

std::int64_t positive_or_autotune(std::int64_t value, std::string_view what) {
  if (value <= 0 && value != kAutotune)
    reject("{} must be positive, or -1 for AUTOTUNE, not {}", what, value);
  return value;
}

void ElementCost::record(std::chrono::nanoseconds sample) {
  constexpr std::int64_t kMostNs = 1'000'000;  // so that one stall is soon forgotten
  const std::int64_t mean = mean_ns_.load(std::memory_order_relaxed);
  mean_ns_.store(mean + (std::min(sample.count(), kMostNs) - mean) / 4, std::memory_order_relaxed);
}

bool ElementCost::is_worth_threads(std::int64_t window) const {
  constexpr std::int64_t kHandoverNs = 4'000;
  constexpr std::int64_t kWakingNs = 50'000;
  const std::int64_t mean = mean_ns_.load(std::memory_order_relaxed);
  return mean >= kHandoverNs && mean >= kWakingNs / window;
}

ReadAhead::ReadAhead(std::unique_ptr<Iterator> input, ReadAheadSettings settings)
    : input_(std::move(input)), settings_(std::move(settings)) {
  if (settings_.function) call_.emplace(*settings_.function);
}

/// Times some calls of `work`, which returns how many elements it made.
template <class Work>
std::int64_t ReadAhead::sampled(const Work& work) {
  constexpr int kPeriod = 31;  // out of step with inputs that work once for each 2^n elements
  if (--until_sample_ > 0) return work();
  until_sample_ = kPeriod;
  const auto begin = WorkClock::now();
  const std::int64_t rows = work();
  if (rows > 0) settings_.cost->record((WorkClock::now() - begin) / rows);
  return rows;
}

bool ReadAhead::read(Components& element, Cancellation& cancellation) {
  if (is_on_threads()) return take_job(element, cancellation);
  if (!call_) return sampled([&] { return std::int64_t{input_->next(element, cancellation)}; }) > 0;
  if (!input_->next(arguments_, cancellation)) return false;
  std::optional<RandomStrand> strand;
  RandomScope::split(settings_.site, strand);
  const RandomScope::Entry entry(strand);
  sampled([&] {
    call_->map(arguments_, element, cancellation);
    return 1;
  });
  return true;
}

std::int64_t ReadAhead::read_block(Components& block, std::int64_t most,
                                   Cancellation& cancellation) {
  if (is_on_threads())
    return stack_elements(block, std::clamp<std::int64_t>(ready_count(), 1, most), cancellation);
  if (call_) return Iterator::read_block(block, most, cancellation);
  return sampled([&] { return input_->next_block(block, most, cancellation); });
}

void ReadAhead::restart() {
  stop();
  input_->rewind();
}

void ReadAhead::transfer_own(Archive& archive) {
  pause(*archive.cancellation);
  {
    const std::lock_guard lock(mutex_);
    archive(jobs_, has_ended_);
  }
  archive(*input_);
}

/// Lets the jobs that have begun finish. The threads begin no more until `start`.
void ReadAhead::pause(Cancellation& cancellation) {
  std::unique_lock lock(mutex_);
  is_active_ = false;
  await_jobs(lock, cancellation, [&] { return std::ranges::all_of(jobs_, &Job::is_done); });
}

void ReadAhead::start() {
  if (is_active_ || !settings_.is_worth_threads()) return;
  constexpr std::int64_t kMostThreads = 256;
  const RandomScope::Place place = RandomScope::current();
  const auto work_there = [this, place,
                           kept = place.scope ? place.scope->shared_from_this() : nullptr] {
    const DefaultFloatMode float_mode;
    const RandomScope::Entry entry(place);
    work();
  };
  try {
    while (std::ssize(threads_) < std::min(settings_.threads, kMostThreads))
      threads_.emplace_back(work_there);
  } catch (const std::system_error&) {
    settings_.threads = std::ssize(threads_);  // the system has no more, so these must do
  }
  if (threads_.empty()) return;
  const std::lock_guard lock(mutex_);
  is_active_ = true;
  has_room_.notify_one();
}

/// Moves the work to whichever side it is cheaper on, and tells which that is now.
bool ReadAhead::is_on_threads() {
  if (!is_active_) {
    start();
    return is_active_ || !jobs_.empty();  // which a pause has left
  }
  const std::lock_guard lock(mutex_);
  if (jobs_.empty() && !settings_.is_worth_threads()) is_active_ = false;
  return is_active_;
}

std::int64_t ReadAhead::ready_count() {
  const std::lock_guard lock(mutex_);
  return std::ranges::find(jobs_, false, &Job::is_done) - jobs_.begin();
}

bool ReadAhead::take_job(Components& element, Cancellation& cancellation) {
  std::unique_lock lock(mutex_);
  const auto is_ready = [&] { return !jobs_.empty() && jobs_.front().is_done; };
  if (!is_ready()) await_jobs(lock, cancellation, is_ready);
  if (jobs_.front().is_end) return false;
  Job job = std::move(jobs_.front());
  jobs_.pop_front();
  // A reader that is woken for several elements at a time costs the consumer less.
  const bool wakes = can_claim() && (call_ || std::ssize(jobs_) <= settings_.most_elements() / 2);
  lock.unlock();
  if (wakes) has_room_.notify_one();
  if (job.error) std::rethrow_exception(job.error);
  element = std::move(job.element);
  return true;
}

void ReadAhead::await_jobs(std::unique_lock<std::mutex>& lock, Cancellation& cancellation,
                           const std::function<bool()>& is_ready) {
  constexpr std::chrono::nanoseconds kPatience = std::chrono::milliseconds(2);
  const StageTimer nobodys_time;
  set_awaited(true);
  if (jobs_.empty()) has_room_.notify_one();
  while (!job_done_.wait_for(lock, kPatience, is_ready)) {
    lock.unlock();  // the check may call into Python, and wait for its lock
    cancellation.check(kPatience.count());
    lock.lock();
  }
  set_awaited(false);
}

void ReadAhead::set_awaited(bool is_awaited) {
  is_awaited_ = is_awaited;
  if (!is_awaited || !settings_.permits) return;
  const std::lock_guard lock(settings_.permits->mutex);
  settings_.permits->changed.notify_all();
}

void ReadAhead::stop() {
  if (threads_.empty() && jobs_.empty()) return;
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
    set_awaited(true);
    has_room_.notify_all();
  }
  threads_.clear();
  jobs_.clear();
  is_active_ = is_reading_ = has_ended_ = false;
  is_awaited_ = false;
  is_stopping_ = false;
}

bool ReadAhead::can_claim() const {
  constexpr std::int64_t kAutotunedBytes = 32 << 20;
  if (!is_active_ || is_reading_ || has_ended_) return false;
  const std::int64_t count = std::ssize(jobs_);
  if (count == 0 && is_awaited_) return true;
  const bool is_too_large = settings_.window == kAutotune && count >= settings_.threads &&
                            (count + 1) * largest_bytes_ > kAutotunedBytes;
  return count < settings_.most_elements() && !is_too_large && settings_.is_worth_threads();
}

void ReadAhead::work() {
  Cancellation cancellation(is_stopping_);
  std::optional<ClosureCall> call;
  std::unique_lock lock(mutex_);
  for (;;) {
    has_room_.wait(lock, [&] { return is_stopping_ || can_claim(); });
    if (is_stopping_) return;
    try {
      jobs_.emplace_back();
    } catch (const std::bad_alloc&) {  // with no job to carry the error, all we can do is wait
      has_room_.wait_for(lock, std::chrono::milliseconds(1));
      continue;
    }
    Job& job = jobs_.back();
    is_reading_ = true;
    lock.unlock();
    take_permit();
    run_job(job, call, cancellation);
    return_permit();
    const std::int64_t bytes = bytes_held(job.element);
    lock.lock();
    largest_bytes_ = std::max(largest_bytes_, bytes);
    job.is_done = true;
    if (&job == &jobs_.front() || !is_active_) job_done_.notify_one();
  }
}

void ReadAhead::run_job(Job& job, std::optional<ClosureCall>& call, Cancellation& cancellation) {
  const auto attempt = [&](const auto& action) {
    try {
      action();
    } catch (...) {
      job.error = std::current_exception();
    }
  };
  std::optional<StageTimer> timer;
  if (totals()) timer.emplace(totals());
  auto begin = WorkClock::now();
  attempt([&] { job.is_end = !input_->next(job.element, cancellation); });
  auto cost = WorkClock::now() - begin;
  std::optional<DrawOrder::Turn> turn;  // taken before the next element can be read
  if (settings_.orders_draws) attempt([&] { turn.emplace(draw_order_); });
  std::optional<RandomStrand> strand;
  if (!job.is_end && !job.error) attempt([&] { RandomScope::split(settings_.site, strand); });
  const RandomScope::Entry entry(strand);
  {
    const std::lock_guard lock(mutex_);
    is_reading_ = false;
    has_ended_ = job.is_end;
    if (settings_.threads > 1 && can_claim()) has_room_.notify_one();
  }
  if (job.is_end || job.error) return;
  if (settings_.function) {
    attempt([&] {
      if (!call) call.emplace(*settings_.function);
      begin = WorkClock::now();
      call->map(std::exchange(job.element, {}), job.element, cancellation);
      cost = WorkClock::now() - begin;
    });
  }
  settings_.cost->record(cost);
}

/// The element that the consumer waits for needs none, since the holders may never finish.
void ReadAhead::take_permit() {
  if (!settings_.permits) return;
  WorkPermits& permits = *settings_.permits;
  std::unique_lock lock(permits.mutex);
  permits.changed.wait(lock, [&] { return permits.free > 0 || is_awaited_; });
  --permits.free;
}

void ReadAhead::return_permit() {
  if (!settings_.permits) return;
  const std::lock_guard lock(settings_.permits->mutex);
  if (++settings_.permits->free > 0) settings_.permits->changed.notify_one();
}

}  // namespace headrace

#include "workbench/measure/stepper.h"

#include "core/dispatch.h"
#include "ops/cpu/fusion/code_cache.h"

namespace headrace::workbench {

Stepper::Stepper(std::shared_ptr<const Instance> instance, Restart restart)
    : instance_(std::move(instance)),
      restart_(std::move(restart)),
      watchdog_(instance_->subject().run_patience()),
      feeds_(values_of(instance_->subject().feeds)) {
  const std::vector<const Node*> nodes = instance_->subject().module.graph.nodes();
  has_iterator_ = std::ranges::any_of(
      nodes, [](const Node* node) { return node->op.starts_with("IteratorGetNext"); });
  // On a GPU, copies to and from the host would hide what the passes do. Integers may be needed
  // there.
  for (Tensor& feed : feeds_) {
    if (instance_->accelerator() && contains(kFloats | kHalves | kComplexes, feed.dtype()))
      feed = instance_->accelerator()->to_device(feed);
  }
  if (!step() || !is_dataset(results_)) return;
  dataset_ = results_[0];
  iterator_.emplace(dataset_);
  watchdog_ = Watchdog(instance_->subject().patience);
}

bool Stepper::step() {
  return watchdog_.watch([this](std::function<bool()> should_cancel) {
    if (iterator_) return iterator_->next(results_, should_cancel);
    try {
      instance_->callable().run(feeds_, results_,
                                {.should_cancel = std::move(should_cancel),
                                 .keeps_results_on_device = instance_->accelerator() != nullptr});
      return true;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kOutOfRange) throw;
      return false;
    }
  });
}

void Stepper::start_again() {
  if (iterator_) {
    iterator_.emplace(dataset_);
  } else {
    instance_ = restart_();
  }
}

double Stepper::seconds_per_step(std::int64_t count) {
  double seconds = 0;
  bool is_fresh = false;
  for (std::int64_t done = 0; done < count;) {
    // The end of an iterator in a graph is an exception, which costs more than many elements do.
    const std::int64_t wanted = has_iterator_ ? 1 : count - done;
    std::int64_t made = 0;
    const Stopwatch stopwatch;
    while (made < wanted && step()) ++made;
    if (made > 0) seconds += stopwatch.seconds();
    if (made == 0 && is_fresh) reject("the pipeline has no elements to time");
    done += made;
    is_fresh = made < wanted;
    if (is_fresh) start_again();
  }
  return seconds / static_cast<double>(count);
}

std::int64_t Stepper::warm_up(double seconds) {
  {
    const cpu::EagerCompilation eager;
    seconds_per_step(1);
  }
  std::int64_t count = 0;
  for (const Stopwatch stopwatch; count == 0 || stopwatch.seconds() < seconds; ++count)
    seconds_per_step(1);
  return count;
}

}  // namespace headrace::workbench

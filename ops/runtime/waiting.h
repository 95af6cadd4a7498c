#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include <headrace/kernel.h>

// Kernels that may have to wait for another step or run, in a form that lets an executor set them
// aside and keep its threads.
namespace headrace {

/// Where one thread sleeps until any of its pending steps is ready.
class Wakeup {
 public:
  void notify();
  /// Returns once `notify` has been called since the last return. Throws on cancellation.
  void wait(Cancellation& cancellation);

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_notified_ = false;
};

/// A step that has started. Destroying it unfinished withdraws it, and gives back what it took.
class PendingStep {
 public:
  virtual ~PendingStep() = default;
  virtual bool is_ready() const = 0;
  /// Once it is ready: sets the outputs, or throws.
  virtual void finish(KernelContext& context) = 0;
};

/// A Kernel that holds one of these may be started and finished apart. Its op must be kUnbounded.
struct WaitingKernel {
  /// Starts the step, waits and finishes it.
  void operator()(KernelContext& context) const;

  /// Never blocks. If the step is not ready at once, the Wakeup is notified when it is.
  std::function<std::unique_ptr<PendingStep>(const KernelContext&, Wakeup&)> start;
};

}  // namespace headrace

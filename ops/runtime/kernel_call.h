#pragma once

#include <headrace/kernel.h>

// The side of the kernel interface that only executors, and kernels that call kernels, deal with.
namespace headrace {

using detail::kLeastSharedNs;
using detail::Slot;

/// The threads that one kernel may use.
class Workers {
 public:
  using Body = std::function<void(std::int64_t begin, std::int64_t end)>;

  virtual ~Workers() = default;
  virtual void run(std::int64_t count, double total_ns, const Body& body,
                   Cancellation& cancellation) = 0;
};

/// Makes the contexts that kernels are called with.
struct Contexts {
  static KernelContext on(Slot* slots, std::span<const int> inputs, Slot* outputs, Workers& workers,
                          Cancellation& cancellation) {
    return {slots, inputs, outputs, workers, cancellation};
  }
  /// For a kernel that another one calls, on the same threads.
  static KernelContext inside(const KernelContext& outer, Slot* slots, std::span<const int> inputs,
                              Slot* outputs) {
    return {slots, inputs, outputs, outer.workers_, outer.cancellation_};
  }
  /// The same call under another cancellation, for work that must not stop midway.
  static KernelContext under(Cancellation& other, const KernelContext& call) {
    return {call.slots_, call.inputs_, call.outputs_, call.workers_, other};
  }

  /// Whether the run owns the input, and no other node will read it.
  static bool is_last_use(const KernelContext& call, int input) {
    const Slot& slot = call.slots_[call.inputs_[input]];
    return slot.value == &slot.owned && slot.uses_left.load(std::memory_order_acquire) == 1;
  }
};

}  // namespace headrace

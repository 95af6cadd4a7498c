#pragma once

#include <atomic>
#include <vector>

#include <headrace/kernel.h>

namespace headrace {

/// An object that can keep handles to others: a list, a dataset, a variable, a queue and so on.
class Holder : public Object {
 public:
  /// Appends its resource and variant tensors. Thread-safe.
  virtual void list_handles(std::vector<Tensor>& handles) const = 0;
};

/// For `list_handles`: appends those of `tensors` that are resources or variants.
void append_handles(std::span<const Tensor> tensors, std::vector<Tensor>& handles);

/// A Holder that is given handles after it has been made, and so could come to hold itself.
class Container : public Holder {
 public:
  /// To be called, with no lock held, before `value` is stored. Throws if that would close a ring
  /// of handles, whose members would never be freed.
  void check_may_hold(const Tensor& value) const {
    if (is_handle(value.dtype())) refuse_ring(value);
  }
  /// The same for all of a kernel's inputs but the first.
  void check_may_hold_inputs(const KernelContext& context) const {
    for (int i = 1; i < context.input_count(); ++i) check_may_hold(context.input(i));
  }

 private:
  void refuse_ring(const Tensor& value) const;

  mutable std::atomic<bool> is_held_ = false;  // by a Container, now or earlier
};

}  // namespace headrace

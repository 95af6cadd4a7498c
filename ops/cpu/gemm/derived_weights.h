#pragma once

#include <memory>
#include <mutex>

#include "core/ownership.h"
#include "core/process/fork.h"

namespace headrace::cpu {

/// What a kernel made of the weights that it saw last. Holding them keeps them as they are, since a
/// tensor that is shared is copied before it is written to. Thread-safe.
template <class Derived>
class DerivedWeights {
 public:
  template <class Make>
  std::shared_ptr<const Derived> of(const Tensor& weights, const Make& make) {
    if (!Ownership::has_buffer(weights)) return std::make_shared<const Derived>(make());
    const std::lock_guard lock(mutex_);
    if (!derived_ || source_.data() != weights.data() || source_.shape() != weights.shape()) {
      derived_ = std::make_shared<const Derived>(make());
      source_ = weights;
    }
    return derived_;
  }

 private:
  ForkSafeMutex mutex_;
  Tensor source_;
  std::shared_ptr<const Derived> derived_;
};

}  // namespace headrace::cpu

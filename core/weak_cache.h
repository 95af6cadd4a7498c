#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "core/process/fork.h"

namespace headrace {

/// Gives all who ask with one key the same value, for as long as any of them holds it. Thread-safe.
template <class Key, class Value>
class WeakCache {
 public:
  /// `make` returns a Value, and runs under the cache's lock.
  template <class Make>
  std::shared_ptr<const Value> find(const Key& key, const Make& make) {
    constexpr std::size_t kLeastBetweenSweeps = 64;
    const std::lock_guard lock(mutex_);
    if (entries_.size() >= next_sweep_) {
      std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
      next_sweep_ = 2 * entries_.size() + kLeastBetweenSweeps;
    }
    std::weak_ptr<const Value>& entry = entries_[key];
    std::shared_ptr<const Value> value = entry.lock();
    if (!value) entry = value = std::make_shared<const Value>(make());
    return value;
  }

 private:
  ForkSafeMutex mutex_;
  std::map<Key, std::weak_ptr<const Value>> entries_;
  std::size_t next_sweep_ = 0;
};

}  // namespace headrace

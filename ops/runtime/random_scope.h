#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "core/process/entropy.h"

namespace headrace {

/// How far one iterator has got in the streams of its pipeline's random nodes. As in TensorFlow,
/// each iterator starts these anew, and a `repeat` goes on with them.
class RandomScope : public std::enable_shared_from_this<RandomScope> {
 public:
  /// Where a thread is working. A dataset that two stages read has streams for each of them, so
  /// `path` tells by which inputs of the joins it was reached.
  struct Place {
    RandomScope* scope = nullptr;
    std::uint64_t path = 0;
  };

  /// Makes a place this thread's for a while.
  class Entry {
   public:
    explicit Entry(Place place) : outer_(std::exchange(current_, place)) {}
    /// For the work on one input of a stage that has several.
    explicit Entry(std::size_t input)
        : Entry(Place{current_.scope, derived_seed(current_.path, input)}) {}
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() { current_ = outer_; }

   private:
    Place outer_;
  };

  /// `seed` is for the settled nodes, and is the same for all shards in one epoch.
  explicit RandomScope(std::optional<std::uint64_t> seed) : seed(seed) {}

  static Place current() { return current_; }

  /// Moves `count` steps on in a stream, and returns where they begin. Thread-safe.
  std::uint64_t advance(const void* stream, std::uint64_t path, std::uint64_t count) {
    const std::lock_guard lock(mutex_);
    std::uint64_t& position = positions_[{stream, path}];
    return std::exchange(position, position + count);
  }

  const std::optional<std::uint64_t> seed;

 private:
  static constinit thread_local Place current_;

  std::mutex mutex_;
  std::map<std::pair<const void*, std::uint64_t>, std::uint64_t> positions_;
};

}  // namespace headrace

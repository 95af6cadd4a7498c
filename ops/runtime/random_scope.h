#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "core/process/entropy.h"

namespace headrace {

/// How far each of several streams has got. Thread-safe.
class StreamPositions {
 public:
  /// By stream, and by the path that led to it.
  using Table = std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t>;

  /// Moves `count` steps on in a stream, and returns where they begin.
  std::uint64_t advance(std::uint64_t stream, std::uint64_t path, std::uint64_t count);
  Table table() const;
  void reset(Table table = {});

 private:
  mutable std::mutex mutex_;
  Table table_;
};

/// The unseeded numbers of work that is done in sequence. Work that may overlap with other work has
/// a strand of its own, so that all numbers follow from one key however threads are scheduled.
struct RandomStrand {
  explicit RandomStrand(std::uint64_t key) : key(key) {}

  std::uint64_t key;
  StreamPositions positions;
};

/// Which of a shuffle's orders one iterator has drawn, and will draw.
struct OrderLog {
  /// The first index and the length of each run of successive orders.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> runs;
  /// If set, the next order, whatever other iterators draw.
  std::optional<std::uint64_t> next;
  /// How many at the end of `runs` are to be drawn again first.
  std::uint64_t unread = 0;
};

/// How far one iterator has got in the streams of its pipeline's random nodes. As in TensorFlow,
/// each iterator starts these anew, and a `repeat` goes on with them.
class RandomScope : public std::enable_shared_from_this<RandomScope> {
 public:
  using OrderCount = std::atomic<std::uint64_t>;

  /// Where a thread is working. A dataset that two stages read has streams for each of them, so
  /// `path` tells by which inputs of the joins it was reached.
  struct Place {
    RandomScope* scope = nullptr;
    std::uint64_t path = 0;
    RandomStrand* strand = nullptr;  // null in an iterator whose state cannot be taken
  };

  /// Makes a place this thread's for a while.
  class Entry {
   public:
    explicit Entry(Place place) : outer_(std::exchange(current_, place)) {}
    /// For the work on one input of a stage that has several.
    explicit Entry(std::size_t input)
        : Entry(Place{current_.scope, derived_seed(current_.path, input), current_.strand}) {}
    /// For the work of a strand, if there is one.
    explicit Entry(std::optional<RandomStrand>& strand)
        : Entry(Place{current_.scope, current_.path, strand ? &*strand : current_.strand}) {}
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() { current_ = outer_; }

   private:
    Place outer_;
  };

  explicit RandomScope(std::optional<std::uint64_t> seed) : seed(seed) {}

  static Place current() { return current_; }
  /// Makes `strand` the next that a stage splits from this thread's. Leaves it empty if the thread
  /// has none, or if the stage has no `site` since it draws nothing.
  static void split(std::optional<std::uint64_t> site, std::optional<RandomStrand>& strand);
  /// The index of a shuffle's next order. `drawn` is the count that all its readers share.
  static std::uint64_t draw_order(OrderCount& drawn);

  /// For the settled nodes, and the same for all shards in one epoch.
  const std::optional<std::uint64_t> seed;
  /// Of the seeded and the settled nodes.
  StreamPositions positions;
  std::optional<RandomStrand> strand;
  /// For the shuffles of the main graph. Others may touch it only while no stage is at work.
  std::map<const OrderCount*, OrderLog> order_logs;

 private:
  static constinit thread_local Place current_;

  std::mutex orders_mutex_;
};

}  // namespace headrace

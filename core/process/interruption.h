#pragma once

#include <functional>

namespace headrace {

/// Lets the loading, optimizing and planning that this thread does be stopped, while this lives.
/// The loops that go over a graph's nodes call `tick`, so no pass needs to know of it.
class Interruption {
 public:
  explicit Interruption(std::function<bool()> should_stop);
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  /// Once true it stays so, since a pass may take the error for a node's own and go on.
  static bool is_due();
  /// Throws kCancelled if it is due.
  static void check();
  /// As `check`, for about a node's worth of work: it asks only now and then.
  static void tick();

 private:
  std::function<bool()> should_stop_;
  Interruption* outer_;
  unsigned ticks_ = 0;
  bool has_stopped_ = false;
};

}  // namespace headrace

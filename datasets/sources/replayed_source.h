#pragma once

#include "datasets/iterator.h"

namespace headrace {

/// A source whose position lies in a user's code, where it cannot be stored. A state holds only the
/// number of calls, and loading it makes them again.
class ReplayedSource : public Iterator {
 protected:
  /// As `read`, until it has set `has_ended_`.
  virtual bool generate(Components& element, Cancellation& cancellation) = 0;
  /// Lets go of the epoch, so that `generate` starts another.
  virtual void abandon() = 0;

  bool has_ended_ = false;

 private:
  bool read(Components& element, Cancellation& cancellation) final {
    if (has_ended_) return false;
    ++calls_;
    return generate(element, cancellation);
  }
  void restart() final {
    abandon();
    has_ended_ = false;
    calls_ = 0;
  }
  void transfer_own(Archive& archive) final {
    archive(has_ended_);
    const std::int64_t calls = archive.agree(calls_);
    if (archive.is_loading() && !has_ended_) pass_over(calls, *archive.cancellation);
  }

  std::int64_t calls_ = 0;
};

}  // namespace headrace

#pragma once

#include <cstdint>

#include <headrace/pass.h>

namespace headrace {

/// Bounds what the passes of one pipeline add to a module. A few lines of a graph can ask
/// for any number of copies of a function, or of large constants.
class GrowthLimits {
 public:
  explicit GrowthLimits(const Module& module);

  /// Counts what one pass adds to one graph while this lives.
  class Meter {
   public:
    Meter(GrowthLimits& limits, const Pass& pass, const Graph& graph);
    Meter(const Meter&) = delete;
    Meter& operator=(const Meter&) = delete;
    ~Meter();

    /// Why the pass must rewrite no more, or null if it may.
    const char* obstacle() const;

   private:
    std::int64_t reading() const;

    const Graph& graph_;
    std::int64_t* bytes_left_ = nullptr;  // null for a pass that has no limit
    bool measures_constants_ = false;
    std::int64_t start_ = 0;
  };

 private:
  std::int64_t copy_bytes_left_;
  std::int64_t constant_bytes_left_;
};

}  // namespace headrace

#pragma once

namespace headrace {

/// Holds back the signals that would end the program at once, such as SIGINT and SIGTERM. The one
/// that came is raised when the last of these is destroyed. A program's own handlers stay as they
/// are.
class DeferredSignals {
 public:
  DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals();

  static bool has_one();
};

}  // namespace headrace

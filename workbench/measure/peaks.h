#pragma once

#include <map>

#include <headrace/session.h>

namespace headrace::workbench {

/// The best that our own kernels reach on this machine's processor, with a session's threads. Each
/// is measured when it is first asked for, in a fraction of a second.
class Peaks {
 public:
  explicit Peaks(const SessionOptions& options)
      : options_{"none", options.inter_op_threads, options.intra_op_threads} {}

  /// Of a large matrix product in float32, float64 or int8.
  double operations_per_second(DType arithmetic);
  /// Of a sum of more numbers than most caches hold.
  double bytes_per_second();

 private:
  SessionOptions options_;
  std::map<DType, double> operations_per_second_;
  double bytes_per_second_ = 0;
};

}  // namespace headrace::workbench

#pragma once

#include "workbench/watchdog.h"

namespace headrace::workbench {

/// A line on standard error, if that is a terminal. It is wiped when the work is over.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  void operator()(double fraction) const;

 private:
  bool is_terminal_;
  Stopwatch stopwatch_;
  mutable long percent_ = -1;  // that is shown
};

}  // namespace headrace::workbench

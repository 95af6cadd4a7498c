#include "workbench/report/progress_line.h"

#include <cmath>
#include <iostream>

#include <fmt/format.h>
#include <unistd.h>

namespace headrace::workbench {

ProgressLine::ProgressLine() : is_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressLine::~ProgressLine() {
  if (percent_ >= 0) std::cerr << "\r\033[K";
}

void ProgressLine::operator()(double fraction) const {
  constexpr double kQuietSeconds = 0.3;
  constexpr int kWidth = 30;
  const long percent = std::lround(100 * fraction);
  if (!is_terminal_ || percent == percent_ || stopwatch_.seconds() < kQuietSeconds) return;
  percent_ = percent;
  std::cerr << fmt::format("\r[{:<{}}] {:3}%", std::string(percent * kWidth / 100, '#'), kWidth,
                           percent);
}

}  // namespace headrace::workbench

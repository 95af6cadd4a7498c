#pragma once

#include <optional>

#include "workbench/check/behavior.h"

namespace headrace::workbench {

struct CheckOptions {
  SessionOptions session;
  std::string baseline = "none";
  /// For passes that are not exact: the largest error allowed, relative to a tensor's largest
  /// value.
  double tolerance = 1e-4;
  std::string reduce;  // where to write the smallest graph that shows a difference
};

Behavior observe_baseline(const Subject& subject, const CheckOptions& options);

/// One way of putting the passes to the test.
struct Trial {
  bool is_exact;  // if so, the passes that are not exact are held back, and bits must match
  std::function<void()> on_start;  // may throw, to stop the check
  int rewrite_limit = std::numeric_limits<int>::max();
  Scales scales = {};

  struct Result {
    Comparison comparison;
    std::vector<PassEvent> rewrites;
    bool met_inexact_pass = false;
  };
  Result run(const Subject& subject, const Behavior& wanted, const CheckOptions& options) const;
};

/// Runs the subject with the baseline and with the passes, on its feeds and on seeded ones.
/// {"ok", "pass", "rewrite", ...}, as docs/measure.md describes.
Json check(Subject subject, const CheckOptions& options, const Progress& progress);
/// The same, on `count` generated graphs, up to the first that shows a difference.
Json check_random(int count, const CheckOptions& options, const Progress& progress);

/// The smallest subject found that still differs under `trial`. Its placeholders carry their
/// samples.
Subject reduce(Subject subject, const Trial& trial, const PassEvent& culprit,
               const CheckOptions& options);

}  // namespace headrace::workbench

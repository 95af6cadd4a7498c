#pragma once

#include "workbench/measure/statistics.h"
#include "workbench/subject.h"

namespace headrace::workbench {

struct CompareOptions {
  SessionOptions session;
  std::string baseline = "none";
  double tolerance = 1e-4;  // as for `check`
  bool ablate = false;
  std::string html;
  StoppingRule stopping = {};
};

/// Checks the results, then times the passes against the baseline. {"speedup", "interval", ...}, as
/// docs/guide/measure.md describes.
Json compare(Subject subject, const CompareOptions& options, const Progress& progress);

struct SweepOptions {
  SessionOptions session;
  std::vector<int> threads;  // by default the powers of two up to twice the cores
  std::vector<int> intra_threads = {0};
  std::vector<int> clients = {1};
  std::string html;
  StoppingRule stopping = {};
};

/// Times each setting of the grid. {"rows": [...], "best", ...}.
Json sweep(Subject subject, SweepOptions options, const Progress& progress);

}  // namespace headrace::workbench

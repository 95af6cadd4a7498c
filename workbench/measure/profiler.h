#pragma once

#include "workbench/measure/profile.h"

namespace headrace::workbench {

/// A traced session of a subject, which gives the profile and the trace of a warm run.
class Profiler {
 public:
  Profiler(const Subject& subject, const SessionOptions& options);
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  const Instance& instance() const { return instance_; }

  /// Returns the results of the first run. More follow, to warm up and then to be measured, unless
  /// they would be felt outside the session or the result is a dataset.
  std::vector<Tensor> run();

  /// Of the run that took the median time.
  Json chrome_trace() const;
  /// As docs/guide/measure.md describes. A dataset's stages count what has been read of it by now.
  Json profile() const;

 private:
  struct Run {
    double seconds;
    Events events;
  };

  Run traced_run(const Patience& patience, std::vector<Tensor>& results) const;
  void repeat();
  /// Those of the median run, each with its own median time over all the runs.
  std::vector<NodeRun> typical_node_runs() const;

  SessionOptions options_;
  std::vector<WorkCounter> counters_;  // by step of the trace
  Instruments instruments_;
  Instance instance_;
  std::vector<Run> runs_;  // the quickest first
  bool is_warm_ = false;
  bool gives_dataset_ = false;
  Json stages_of_first_run_;
};

}  // namespace headrace::workbench

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <headrace/session.h>

#include "workbench/measure/statistics.h"
#include "workbench/watchdog.h"

namespace headrace::cli {

struct Options {
  std::string graph;
  std::vector<std::string> tags;  // these two for a SavedModel
  std::string signature;
  std::vector<std::string> fetches;
  std::vector<std::string> targets;
  std::vector<std::string> feeds;   // NAME=FILE
  std::vector<std::string> shapes;  // NAME=3,?,768
  std::vector<std::string> inits;
  std::vector<std::string> init_feeds;
  SessionOptions session;
  std::string output;  // a file for `opt` and `check`, a folder for `run`
  std::int64_t take = -1;
  bool json = false;
  bool markdown = false;  // for `ops`
  std::vector<std::string> plugins;

  std::string trace;
  bool profile = false;
  bool print_changes = false;
  bool explain = false;

  std::string baseline = "none";
  double tolerance = 1e-4;
  double timeout = workbench::Patience::kDefaultSeconds;
  double seconds = 60;  // these two for `prove`
  std::string solver = "z3";
  bool ablate = false;
  workbench::StoppingRule stopping;
  int random = 0;
  std::string html;
  std::vector<int> thread_counts;  // these three for `sweep`
  std::vector<int> intra_counts;
  std::vector<int> client_counts;
};

// Each returns the exit status.
int run_command(const Options& options);
int opt_command(const Options& options);
int info_command(const Options& options);
int compare_command(const Options& options);
int check_command(const Options& options);
int prove_command(const Options& options);
int sweep_command(const Options& options);
int passes_command(const Options& options);
int ops_command(const Options& options);

}  // namespace headrace::cli

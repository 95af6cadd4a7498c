#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <headrace/session.h>

namespace headrace::cli {

struct Options {
  std::string graph;
  std::vector<std::string> fetches;
  std::vector<std::string> targets;
  std::vector<std::string> feeds;  // NAME=FILE
  std::vector<std::string> inits;
  std::vector<std::string> init_feeds;
  SessionOptions session;
  std::string output;  // a file for `opt`, a folder for `run`
  std::int64_t take = -1;
  bool json = false;
};

void run_command(const Options& options);
void opt_command(const Options& options);
void info_command(const Options& options);
void passes_command(const Options& options);
void ops_command(const Options& options);

}  // namespace headrace::cli

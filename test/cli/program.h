#pragma once

#include <string>
#include <vector>

namespace headrace {

struct ProgramRun {
  int status;
  std::string out;
  std::string err;
};

/// Runs the built `headrace` program.
ProgramRun run_headrace(const std::vector<std::string>& arguments);

}  // namespace headrace

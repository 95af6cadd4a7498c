#pragma once

#include "cli/commands.h"

namespace headrace::cli {

/// Throws if a file that the command is to write is one that its flags have it read.
void check_output_paths(const std::string& command, const Options& options);

/// The same for the data files that the graph names.
void check_output_paths(const Module& module, const Options& options);

}  // namespace headrace::cli

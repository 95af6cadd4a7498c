#pragma once

#include <string>
#include <vector>

namespace headrace::cli {

/// The `headrace` program. `arguments` leaves out the program's name. Returns the exit status.
int run_program(const std::vector<std::string>& arguments);

}  // namespace headrace::cli

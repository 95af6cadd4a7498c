#pragma once

#include <functional>
#include <string>
#include <vector>

namespace headrace::cli {

/// The `headrace` program. `arguments` leaves out the program's name. Returns the exit status.
/// Only Python's form of the program has a `load_python_plugin`.
int run_program(const std::vector<std::string>& arguments,
                const std::function<void(const std::string& path)>& load_python_plugin = {});

}  // namespace headrace::cli

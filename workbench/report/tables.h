#pragma once

#include "workbench/subject.h"

// The measuring commands' reports in words, for the terminal and the HTML page alike.
namespace headrace::workbench {

/// The first row is the heading.
using Table = std::vector<std::vector<std::string>>;

/// On one line. Bytes that are no UTF-8 become U+FFFD.
std::string json_text(const Json& json);

/// "12.3 us".
std::string duration_text(double seconds);

std::string compare_headline(const Json& report);
Table compare_table(const Json& report);
Table ablation_table(const Json& report);
std::string sweep_headline(const Json& report);
Table sweep_table(const Json& report);
/// Empty if nothing was fed.
std::string inputs_text(const Json& report);

}  // namespace headrace::workbench
